"""A log's records as they come, each only once it is on disk."""

import os
import time
from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from supervisor._core.policy import TICK
from supervisor._core.records import Cursor, Record
from supervisor._os import files
from supervisor._os.deadline import Deadline
from supervisor.errors import LogDamaged

_BATCH = 1000
_END = 256  # Bytes enough to tell one log's last record from another's.
_DAMAGE_LASTS = 1.0  # A tail that is being mended, or a file being copied in, only looks damaged.


class Follower:
    def __init__(self, log: Path, on_replaced: Callable[[], object]) -> None:
        self._log, self._on_replaced = log, on_replaced
        self._cursor = Cursor(log)
        self._end = b""  # The bytes just before the cursor.
        self._last: Record | None = None

    def __iter__(self) -> Iterator[Record]:
        damaged: Deadline | None = None
        while True:
            batch = []
            try:
                batch, damaged = self.read(), None
            except FileNotFoundError:
                pass
            except LogDamaged:
                if (damaged := damaged or Deadline(_DAMAGE_LASTS)).passed():
                    raise
            yield from batch
            if not batch:
                time.sleep(TICK)

    def read(self) -> list[Record]:
        with open(self._log, "rb") as file:
            fd, end = file.fileno(), self._end
            if not end or os.pread(fd, len(end), self._cursor.size - len(end)) != end:
                self._find_place(file)
            start, cursor = self._cursor, copy(self._cursor)
            file.seek(start.size)
            batch: list[Record] = []
            try:
                batch.extend(islice(cursor.read(file), _BATCH))
            except LogDamaged:
                if not batch:
                    raise
            if not batch:
                return []
            files.sync(fd)  # Its writer may not have yet.
            synced = os.pread(fd, cursor.size - start.size, start.size)
        if crc32(synced, start.crc) != cursor.crc:  # Its writer has taken a record back.
            return []
        self._cursor, self._end, self._last = cursor, synced[-_END:], batch[-1]
        return batch

    def _find_place(self, file: BinaryIO) -> None:
        """After the last record given, which a repair may have renumbered. Or at the beginning."""
        cursor, last = Cursor(self._log), self._last
        cursor.read_header(file)
        beginning = copy(cursor)
        if last and any((r.call, r.time) == (last.call, last.time) for r in cursor.read(file)):
            size = min(_END, cursor.size)
            self._cursor, self._end = cursor, os.pread(file.fileno(), size, cursor.size - size)
            return
        self._cursor, self._end, self._last = beginning, b"", None
        if last:
            self._on_replaced()
