"""Bytes in, batches of points and events out."""
