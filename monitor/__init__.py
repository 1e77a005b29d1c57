"""Jobs, the engine that runs them, and the snapshots that it publishes."""
