"""The terminal itself, and every workaround for Textual."""
