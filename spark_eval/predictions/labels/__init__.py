"""Labels that live in another table."""
