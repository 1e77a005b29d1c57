"""Turns what the user typed into jobs: the logs that were found, paired with what Slurm says of them."""

from .targets import Targets, default_targets

__all__ = ["Targets", "default_targets"]
