"""Asking Slurm about jobs, and reading its answers."""
