"""Detectors that ask where a series' level has gone: of rewards, results, KL, entropy, lengths and lesser losses."""
