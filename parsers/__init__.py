"""Bytes in, batches of points and events out."""

from .formats.loader import Format, load_format
from .parser import Parser

__all__ = ["Format", "Parser", "load_format"]
