"""Speed against the targets. Run `make bench` on a machine that is doing nothing else."""
