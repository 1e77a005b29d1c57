"""One module for each command, and the modules that only commands use."""
