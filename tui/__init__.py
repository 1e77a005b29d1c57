"""The Textual app: draws snapshots and sends requests."""
