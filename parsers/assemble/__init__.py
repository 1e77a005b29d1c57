"""Step 3: rows to batches. Everything that depends on the lines before and after is decided here."""
