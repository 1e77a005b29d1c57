"""Whether a job is running, stalled, finished or failed, and why."""
