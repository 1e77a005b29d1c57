"""Batches in, alerts and a diagnosis out."""
