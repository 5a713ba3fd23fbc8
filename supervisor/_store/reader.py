"""The one reader of logs. Outside it and the log's writer, a record is known by its number."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zlib import crc32

from supervisor._core import records
from supervisor._core.records import Fields, Header, Record
from supervisor._store import lines
from supervisor.errors import LogDamaged, LogTooNew

# A cursor as JSON data. It begins with the log's id and a record's number; the rest is opaque.
Position = list[Any]

_BLOCK = 1 << 16
_STAMPED = 64  # Enough bytes to take in the checksum of the last record.


class Cursor:
    """A place in a log, just after record `seq`. All before it has been checked."""

    __slots__ = ("crc", "lines", "log_id", "seq", "size", "torn", "unterminated")

    def __init__(
        self, log_id: str = "", seq: int = 0, lines: int = 0, size: int = 0, crc: int = 0
    ) -> None:
        self.log_id, self.seq, self.lines, self.size = log_id, seq, lines, size
        self.crc = crc  # Of the bytes since the header, which is left out as upgrades change it.
        self.torn = b""  # The torn last line that follows, if a read has met one.
        self.unterminated = False  # Whether the line before lacks its newline.

    def copy(self) -> "Cursor":
        other = Cursor(self.log_id, self.seq, self.lines, self.size, self.crc)
        other.torn, other.unterminated = self.torn, self.unterminated
        return other

    def advance(self, line: bytes) -> None:
        self.lines += 1
        self.size += len(line)
        self.crc = crc32(line, self.crc)


class LogReader:
    """Reads an open log, also while its server writes. Damage raises `LogDamaged`."""

    def __init__(self, path: str | Path, fd: int) -> None:
        """Until `read_header`, it stands for a log that has no records."""
        self.path, self.fd = path, fd
        self.header = Header()
        self._beginning = Cursor()

    def read_header(self) -> None:
        cursor = Cursor()
        for line in lines.forward(self.fd, 0):
            if line.removeprefix(records.BOM).strip():
                header = self.header = self._check_header(line, cursor)
                cursor.advance(line)
                cursor.log_id, cursor.seq, cursor.crc = header.log_id, header.first_seq - 1, 0
                cursor.unterminated = not line.endswith(b"\n")
                self._beginning = cursor
                return
            cursor.advance(line)
        raise self._damage(cursor, "the log has no header")

    def beginning(self) -> Cursor:
        """A new cursor, before the first record."""
        return self._beginning.copy()

    def read(self, cursor: Cursor | None = None) -> Iterator[Record]:
        """The records after the cursor, which moves along. They end before a torn last line."""
        cursor = cursor or self.beginning()
        if self.header.is_cut and cursor.seq < self.header.first_seq:
            yield self._read_base(cursor)
        for line in lines.forward(self.fd, cursor.size):
            if (fields := records.unseal(line)) is not None:
                record = self._check_record(fields, cursor)
                cursor.seq, cursor.unterminated = cursor.seq + 1, not line.endswith(b"\n")
                cursor.advance(line)
                yield record
            elif not line.endswith(b"\n"):
                cursor.torn = line
            elif line.isspace():
                cursor.advance(line)
            else:
                raise self._damage(cursor, "the checksum is wrong")

    def timed_events(self) -> list[tuple[float, Any]] | None:
        """All events with their times, in one step. None unless the log is short and regular."""
        from supervisor._core import bulk  # Not in a tree's processes: see its docstring.

        if self.header.is_cut:
            return None
        body = os.pread(self.fd, _BLOCK, self._beginning.size)
        return bulk.timed_events(body, self.header.first_seq) if len(body) < _BLOCK else None

    def newest_first(self, end: Cursor) -> Iterator[bytes]:
        """The line of each record before the cursor, unchecked, from the last back to the first."""
        return islice(self.newest_lines(end), end.seq - self._beginning.seq)

    def newest_lines(self, end: Cursor) -> Iterator[bytes]:
        """The same, and then the header."""
        return filter(bytes.strip, lines.backward(self.fd, end.size))

    def answers(self) -> list[Record]:
        """The cut records that the base keeps, without their events, oldest first."""
        if not self.header.is_cut:
            return []
        base = self._read_base(self.beginning()).fields["base"]
        return [*map(records.to_record, base["answers"])]

    def decode(self, line: bytes) -> Record:
        """The record on a line from `newest_first`."""
        if (fields := records.unseal(line)) is None:
            for _ in self.read():  # This raises an error that has the line's number.
                pass
            raise LogDamaged(f"{self.path}: a checksum is wrong")
        return records.to_record(fields)

    def record(self, seq: int, end: Cursor) -> Record:
        """The one of this number before the cursor, found by bisection."""
        low, high = self._beginning.size, end.size  # Its line begins in here.
        if self.header.is_cut and seq <= self.header.first_seq:
            for record in self.answers():
                if record.seq == seq:
                    return record
            high = low
        while low < high:
            found = lines.forward(self.fd, (middle := (low + high) // 2) - 1)
            start = middle - 1 + len(next(found))  # That of the first line from the middle on.
            line = next(filter(bytes.strip, found), None) if start < high else None
            if line is None or (record := self.decode(line)).seq > seq:
                high = middle
            elif record.seq < seq:
                low = start + 1
            else:
                return record
        raise LogDamaged(f"{self.path} has no record {seq}")

    def last(self) -> tuple[int, int]:
        """The number of the last whole line, sound or not, and the length of the last sound one."""
        unsound = 0
        for count, line in enumerate(lines.backward(self.fd, os.fstat(self.fd).st_size)):
            if type(seq := (records.unseal(line) or {}).get("seq")) is int:
                return max(seq, self._beginning.seq) + unsound, len(line) + 1
            if count and line.strip():  # The first has no newline, and so is not whole.
                unsound += 1
        return self._beginning.seq, _BLOCK

    def position(self, cursor: Cursor) -> Position:
        place = cursor.log_id, cursor.seq, cursor.lines, cursor.size, cursor.crc
        return [*place, *self._stamp(cursor)]

    def resume(self, position: Position, *, quick: bool) -> Cursor | None:
        """The cursor at a position, or None if the log has other records before it than it had.

        A `quick` check reads them only if the file was replaced, cut, or had its lines moved.
        """
        cursor = Cursor(*position[:5])
        if cursor.log_id != self.header.log_id:
            return None
        is_same = (quick and self.resume_unchanged(position)) or self.holds(self._beginning, cursor)
        return cursor if is_same else None

    def resume_unchanged(self, position: Position) -> Cursor | None:
        """The cursor at a position, if this is the same file and that record lies where it did."""
        cursor = Cursor(*position[:5])
        return cursor if position[5:] == self._stamp(cursor) else None

    def holds(self, start: Cursor, end: Cursor) -> bool:
        """Whether the file still has what was read between two cursors."""
        crc = start.crc
        for offset in range(start.size, end.size, _BLOCK):
            crc = crc32(os.pread(self.fd, min(_BLOCK, end.size - offset), offset), crc)
        return start.size <= end.size and crc == end.crc

    def _stamp(self, cursor: Cursor) -> list[int]:
        end = os.pread(self.fd, _STAMPED, max(0, cursor.size - _STAMPED))
        return [os.fstat(self.fd).st_ino, crc32(end)]

    def _check_header(self, line: bytes, cursor: Cursor) -> Header:
        sealed = records.unseal(line)
        try:  # A later format may compute its checksum differently.
            version = (sealed or json.loads(line))["format"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._damage(cursor, "this is not a log's header") from None
        if isinstance(version, int) and version > records.FORMAT:
            raise LogTooNew(
                f"{self.path} is in log format {version}; "
                f"this version reads up to format {records.FORMAT}"
            )
        if sealed is None or not isinstance(sealed.get("id"), str):
            raise self._damage(cursor, "the header's checksum is wrong")
        return records.to_header(sealed)

    def _read_base(self, cursor: Cursor) -> Record:
        """It was whole before it was in the log, so not even a last line counts as torn."""
        for line in lines.forward(self.fd, cursor.size):
            if line.isspace():
                cursor.advance(line)
                continue
            if not records.is_base(fields := records.unseal(line) or {}):
                break
            record = self._check_record(fields, cursor)
            cursor.seq, cursor.unterminated = record.seq, not line.endswith(b"\n")
            cursor.advance(line)
            return record
        cut = records.span(1, self.header.first_seq)
        raise self._damage(cursor, f"the base, which stands for {cut}, is damaged or missing")

    def _check_record(self, fields: Fields, cursor: Cursor) -> Record:
        if fields.get("seq") != cursor.seq + 1:
            found = f"expected record {cursor.seq + 1} but found {fields.get('seq')!r}"
            raise self._damage(cursor, f"{found}, so a line is missing or repeated")
        try:
            return records.to_record(fields)
        except KeyError as missing:
            raise self._damage(cursor, f"the record has no {missing}") from None

    def _damage(self, cursor: Cursor, problem: str) -> LogDamaged:
        return LogDamaged(f"{self.path}, line {cursor.lines + 1}: {problem}")


@contextmanager
def reading(path: str | Path) -> Iterator[LogReader]:
    with open(path, "rb", buffering=0) as file:
        reader = LogReader(path, file.fileno())
        reader.read_header()
        yield reader
