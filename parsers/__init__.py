"""Bytes in, batches of points and events out."""

from .format import Format, load_format
from .parser import Parser, open_parser

__all__ = ["Format", "Parser", "load_format", "open_parser"]
