"""Slurm, Grid Engine and PBS: one plugin, and a thin dialect for each."""
