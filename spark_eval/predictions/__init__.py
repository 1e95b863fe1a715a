"""From the user's columns to compact, audited rows."""
