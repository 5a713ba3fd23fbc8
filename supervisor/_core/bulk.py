"""Decodes a whole log in one step, at half the cost of a record at a time.

No process of a tree imports this module: msgspec would make each fork dearer.
"""

from typing import Any

import msgspec

from supervisor._core import records


class _Line(msgspec.Struct):
    seq: int
    time: float
    call: str
    events: list[Any]
    reply: msgspec.Raw


_decode_lines = msgspec.json.Decoder(_Line).decode_lines


def timed_events(body: bytes, first_seq: int) -> list[tuple[float, Any]] | None:
    """`body` is all that follows the header. None unless it is just as a server wrote it."""
    *lines, unended = body.split(b"\n")
    if unended or not records.are_sealed(lines):
        return None
    try:
        found = _decode_lines(body)
    except (msgspec.DecodeError, ValueError, RecursionError):  # No ValueError in older msgspec.
        return None
    if [line.seq for line in found] != list(range(first_seq, first_seq + len(lines))):
        return None
    return [(line.time, event) for line in found for event in line.events]
