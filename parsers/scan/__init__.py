"""Step 1: bytes to rows of numbers, in bulk. It asks `analyse` what each new kind of line means."""
