"""What to show, with no drawing."""
