"""Numbers, dates and labels as people write them."""
