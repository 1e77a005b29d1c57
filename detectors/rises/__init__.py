"""Rises of a series, in three steps. `detector.py` joins them, and `profile.py` holds their thresholds.

1. `finder.py` finds where the series stands above its earlier level, at each of the resolutions in `resolution.py`.
2. `grader.py` says whether such a rise matters, given what the run has done before and what its `schedule.py` did.
3. `tracker.py` turns the rises that matter into alerts, and follows each until the series comes back.
"""
