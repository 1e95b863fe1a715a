"""A reference, with the drift and estimates that it gives; and checks, with their baselines."""
