"""Benchmarks. Run `make bench`, or `python -m benchmarks --help` from the root of a checkout."""
