"""Sources: a path, a table or a query, opened as a DataFrame."""
