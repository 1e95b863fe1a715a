"""Judge the figures of an evaluation: checks and their baselines."""
