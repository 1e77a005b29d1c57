"""Which files a target stands for, and which of them belong to one run."""
