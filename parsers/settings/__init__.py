"""A run's own settings, from its log and from the files that its tools write. Nothing that is read is ever run."""
