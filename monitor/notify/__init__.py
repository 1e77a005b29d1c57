"""Telling people and their scripts: what counts as news, hooks and notifications."""
