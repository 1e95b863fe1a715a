"""The shell around the evaluation: command line, configuration file, schedule and checks."""
