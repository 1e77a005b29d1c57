"""What the generic analyser cannot infer about each framework, one TOML file apiece."""
