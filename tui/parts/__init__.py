"""Pieces that more than one view draws."""
