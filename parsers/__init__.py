"""Bytes in, batches of points, events and settings out."""

from .file_names import is_settings_file
from .formats.loader import Format, load_format
from .parser import Parser
from .times.spellings import time_of_line

__all__ = ["Format", "Parser", "is_settings_file", "load_format", "time_of_line"]
