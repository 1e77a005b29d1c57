"""The logs of one run: reading each into batches, and merging those into one stream."""
