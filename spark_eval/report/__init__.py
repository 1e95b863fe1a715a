"""Result tables as people read them: a terminal summary and an HTML page."""
