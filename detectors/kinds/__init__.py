"""One detector per file. Every `Detector` that a module here defines is run on every job."""
