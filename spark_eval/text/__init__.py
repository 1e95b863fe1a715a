"""Numbers, dates, labels and the names of columns, as people write them."""
