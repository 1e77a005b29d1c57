"""Moved to jobs.py."""

from .jobs import FINAL_STATES

__all__ = ["FINAL_STATES"]
