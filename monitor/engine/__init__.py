"""Following many jobs at once, on one thread, with a few others for the calls that may hang."""
