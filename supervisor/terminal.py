"""What a command needs to be safe at a terminal. The cards' commands share it."""

import os
import sys

__all__ = ["drop_unwritable_output", "harmless", "replace_closed_streams"]

_CONTROLS = *range(0x20), *range(0x7F, 0xA0)
_LAYOUT = *range(0x2028, 0x202F), *range(0x2066, 0x206A)  # These break a line, or reorder it.
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS + _LAYOUT}


def harmless(text: str) -> str:
    """The first line, with no terminal escapes, of text that may come from a child or a file."""
    return text.partition("\n")[0].translate(_ESCAPES)


def replace_closed_streams() -> None:
    """In order, so that each gets its own descriptor back, which a log or a pipe would take."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def drop_unwritable_output() -> None:
    """Or Python would try it again as it exits, and complain a second time."""
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
