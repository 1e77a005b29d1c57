"""Clock time: the timestamps of lines and records, read for events and for a thinned set of points."""
