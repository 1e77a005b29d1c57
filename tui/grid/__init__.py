"""The drawing kit: a grid of character cells, and the small widgets on it. It knows nothing of jobs."""
