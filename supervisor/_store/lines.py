"""The lines of an open file. Nothing here moves the descriptor's offset, so it can be shared."""

import os
from collections.abc import Iterator
from io import BytesIO

from supervisor._core import records

_BLOCK = 1 << 13
_LAST_BLOCK = 1 << 10  # Most who read backward want only the last line.


def forward(fd: int, start: int) -> Iterator[bytes]:
    """Each line with its newline, which the last may lack."""
    rest = b""
    while block := os.pread(fd, max(_BLOCK, len(rest)), start):
        start += len(block)
        whole, newline, rest = (rest + block).rpartition(b"\n")
        yield from BytesIO(whole + newline)
    if rest:
        yield rest


def backward(fd: int, end: int) -> Iterator[bytes]:
    """Each line without its newline. First comes what follows the last newline, even if empty."""
    rest, block = b"", _LAST_BLOCK
    while end:
        start = max(0, end - max(block, len(rest)))
        rest, *lines = (os.pread(fd, end - start, start) + rest).split(b"\n")
        yield from reversed(lines)
        end, block = start, _BLOCK
    yield rest


def torn(fd: int) -> bytes:
    """The last line, if it has neither a newline nor a right checksum."""
    last = next(backward(fd, os.fstat(fd).st_size))
    return last if last.strip() and records.unseal(last) is None else b""


def whole_size(fd: int, size: int) -> int:
    """How many of the first `size` bytes are whole lines, even if the file has shrunk since."""
    span = _LAST_BLOCK
    while b"\n" not in (end := os.pread(fd, min(span, size), max(0, size - span))) and span < size:
        span *= 16
    last = end.rpartition(b"\n")[2]
    # An editor may have saved a log without its last newline.
    return size if records.unseal(last) else max(0, size - span) + len(end) - len(last)
