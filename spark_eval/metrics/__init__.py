"""Formulas over counts. No Spark session and no I/O."""
