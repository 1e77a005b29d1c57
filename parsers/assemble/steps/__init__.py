"""Which step and which segment each row belongs to."""
