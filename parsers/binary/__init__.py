"""TensorBoard and W&B files. Their records skip steps 1 and 2, and go straight to `assemble`."""
