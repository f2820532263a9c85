"""The inputs and outputs of commands."""

from cogmatch.server.files.locations import (
    format_location,
    post_line,
    read_location,
    write_location,
    write_private,
)
from cogmatch.server.files.output_checks import check_outputs, list_bot_files, list_data_files

__all__ = [
    "check_outputs",
    "format_location",
    "list_bot_files",
    "list_data_files",
    "post_line",
    "read_location",
    "write_location",
    "write_private",
]
