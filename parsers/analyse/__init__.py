"""Step 2: one line of a new kind to a plan, which says what each of its numbers means."""
