"""What is counted: each statistic says how it is reduced from some rows, and how its parts merge."""
