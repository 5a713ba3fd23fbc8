"""Whether a log has a record of a call, by a search from its end."""

import os
import re
from collections.abc import Callable, Iterator
from math import inf

from supervisor._core.records import Header
from supervisor._store.log import Log

_BLOCK = 1 << 18
_OVERLAP = 256  # Bytes, so that an id on a block's edge is seen whole.
_FEW = 8  # Searches that are not worth a filter.
_BITS = 23  # Of a place in the filter, which so takes 1 MiB.
_TIME = re.compile(rb'\n\{"seq":\d+,"time":([\d.]+)')
_CALL = re.compile(rb'"call":"[^"]+"')


class Mentions:
    """Each member that wakes with an overdue timer makes its target search all that came since.

    So that this is not quadratic, a Bloom filter of the ids read so far rules out nearly all.
    """

    def __init__(self, log: Log, beat: Callable[[], object]) -> None:
        self._log, self._beat = log, beat
        self._searches, self._header = 0, Header()
        self._filter = bytearray()
        self._start = self._end = 0  # The bytes of the log that it covers,
        self._oldest = inf  # and the time of their first record.

    def has(self, call_id: str, since: float) -> bool:
        """Whether it has a record since that time. By blocks, as lines would take far longer."""
        mark = f'"call":"{call_id}"'.encode()
        self._searches += 1
        if self._searches > _FEW and len(mark) < _OVERLAP:
            self._cover(since)
            if not all(self._filter[at] & bit for at, bit in _places(mark)):
                return False
        for _, block in self._blocks(0, self._log.cursor.size):
            if mark in block:
                return True
            if _first_time(block) < since:
                break
        return False

    def _cover(self, since: float) -> None:
        size, header = self._log.cursor.size, self._log.reader.header
        if header != self._header or size < self._end:  # It is new, or the log was cut.
            self._header, self._filter = header, bytearray(1 << _BITS - 3)
            self._start, self._end, self._oldest = size, size, inf
        for _, block in self._blocks(self._end, size):
            self._add(block)
        self._end = size
        for start, block in self._blocks(0, self._start) if self._oldest >= since else ():
            self._add(block)
            self._start, self._oldest = start, _first_time(block)
            if self._oldest < since:
                break

    def _add(self, block: bytes) -> None:
        for mark in _CALL.findall(block):
            for at, bit in _places(mark):
                self._filter[at] |= bit

    def _blocks(self, first: int, last: int) -> Iterator[tuple[int, bytes]]:
        """Newest first, each with its offset."""
        for end in range(last, first, -_BLOCK):
            self._beat()
            start = max(first, end - _BLOCK)
            yield start, os.pread(self._log.fd, end - start + _OVERLAP, start)


def _first_time(block: bytes) -> float:
    return float(first[1]) if (first := _TIME.search(block)) else inf


def _places(mark: bytes) -> list[tuple[int, int]]:
    """Each is a byte of the filter and a bit of that."""
    places = divmod(hash(mark) % (1 << 2 * _BITS), 1 << _BITS)
    return [(place >> 3, 1 << (place & 7)) for place in places]
