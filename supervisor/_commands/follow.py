"""A log's records as they come, each only once it is on disk."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from supervisor._core.policy import TICK
from supervisor._core.records import Record
from supervisor._os import clock, files
from supervisor._os.deadline import Deadline
from supervisor._store.reader import Cursor, LogReader, Position, reading
from supervisor.errors import LogDamaged

_BATCH = 1000
_DAMAGE_LASTS = 1.0  # A tail that is being mended, or a file being copied in, only looks damaged.


class Follower:
    def __init__(self, log: Path, on_replaced: Callable[[], object]) -> None:
        self._log, self._on_replaced = log, on_replaced
        self._last: Record | None = None  # The last record given.
        self._position: Position | None = None  # Just after it.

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
                clock.sleep(TICK)

    def read(self) -> list[Record]:
        with reading(self._log) as reader:
            start = self._find_place(reader)
            self._position, end = reader.position(start), start.copy()
            batch: list[Record] = []
            try:
                batch.extend(islice(reader.read(end), _BATCH))
            except LogDamaged:
                if not batch:  # Otherwise the sound records come first, and the error next time.
                    raise
            if not batch:
                return []
            position = reader.position(end)
            files.sync(reader.fd)  # Its writer may not have yet.
            if not reader.holds(start, end):  # Its writer has taken a record back.
                return []
        self._position, self._last = position, batch[-1]
        return batch

    def _find_place(self, reader: LogReader) -> Cursor:
        """After the last record given, which a repair may have renumbered. Or at the beginning."""
        if self._position and (cursor := reader.resume(self._position, quick=True)):
            return cursor
        if last := self._last:
            cursor, header = reader.beginning(), reader.header
            is_same_log = self._position and self._position[0] == header.log_id
            if is_same_log and header.is_cut and last.seq <= header.first_seq:
                if last.seq == header.first_seq:  # Otherwise the base shows that some were missed.
                    next(reader.read(cursor))
                return cursor
            if any((r.call, r.time) == (last.call, last.time) for r in reader.read(cursor)):
                return cursor
            self._last = None
            self._on_replaced()
        return reader.beginning()
