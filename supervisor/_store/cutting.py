"""The files of a cut: the draft that is to replace a log, and the mark that a failure leaves."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from supervisor._core import records
from supervisor._core.records import Record
from supervisor._os import files
from supervisor._store import lines, paths
from supervisor._store.reader import Cursor, LogReader

_BLOCK = 1 << 20
_SHORT = 1 << 16  # So much is left for the server to copy between two calls.
_ROUNDS = 8
_FLAG = ".some-uncut"  # In a family's folder. Without it, nobody need list the logs to find marks.
_TIME = re.compile(rb'"time":(-?[\d.]+)')


class NewLog(NamedTuple):
    """A draft that is on disk, and lacks only the latest records."""

    inode: int
    copied: Cursor  # How far it goes, in the old log,
    end: Cursor  # and in itself.


def write_draft(
    reader: LogReader, cut: Cursor, base: bytes, began: float, progress: Callable[[], None]
) -> NewLog:
    """The header, the base, and the records after the cursor, while their writer goes on."""
    header = records.cut_header(next(reader.newest_lines(reader.beginning())), cut.seq, began)
    end = Cursor(cut.log_id, cut.seq, 2, len(header) + len(base), crc32(base))
    path, copied = paths.companion(str(reader.path), "cut"), cut.copy()
    fd = files.private(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        os.fchmod(fd, os.fstat(reader.fd).st_mode & 0o777)
        files.write(fd, header + base)
        for _ in range(_ROUNDS):
            start = copied.copy()
            for _record in reader.read(copied):
                progress()
            for block in _blocks(reader.fd, start, copied, end):
                files.write(fd, block)
                if len(block) == _BLOCK:  # One long sync would hold up the server's own.
                    files.sync(fd)
                    progress()
            files.sync(fd)
            if os.fstat(reader.fd).st_size - copied.size < _SHORT:
                break
        return NewLog(os.fstat(fd).st_ino, copied, end)
    finally:
        os.close(fd)


def finish_draft(fd: int, new: NewLog, reader: LogReader, old_end: Cursor) -> Cursor:
    """Copy the records that came last. Returns the draft's end."""
    if os.fstat(fd).st_ino != new.inode or not reader.holds(new.copied, old_end):
        raise ValueError("the log or its draft changed during the cut")
    end = new.end.copy()
    for block in _blocks(reader.fd, new.copied, old_end, end):
        files.write(fd, block)
    files.sync(fd)
    return end


def _blocks(fd: int, start: Cursor, stop: Cursor, end: Cursor) -> Iterator[bytes]:
    """What lies between two cursors. `end` moves as far in the draft."""
    end.seq, end.lines = stop.seq, end.lines + stop.lines - start.lines
    for offset in range(start.size, stop.size, _BLOCK):
        block = os.pread(fd, min(_BLOCK, stop.size - offset), offset)
        end.size, end.crc = end.size + len(block), crc32(block, end.crc)
        yield block


def times(reader: LogReader, end: Cursor) -> Iterator[float]:
    """Of each record before the cursor, unchecked. This is several times quicker than reading."""
    for line in _lines(reader, end):
        yield float(found[1]) if (found := _TIME.search(line)) else reader.decode(line).time


def pick(reader: LogReader, end: Cursor, numbers: set[int]) -> Iterator[Record]:
    """The records with these numbers, of those that have been checked up to the cursor."""
    for seq, line in enumerate(_lines(reader, end) if numbers else (), reader.header.first_seq):
        if seq in numbers:
            yield reader.decode(line)


def _lines(reader: LogReader, end: Cursor) -> Iterator[bytes]:
    start = reader.beginning()
    return islice(filter(bytes.strip, lines.forward(reader.fd, start.size)), end.seq - start.seq)


def time_at(reader: LogReader, offset: int) -> float | None:
    """Of the record that has this byte, or None if there is no such record."""
    start = lines.whole_size(reader.fd, offset)
    found = _TIME.search(os.pread(reader.fd, 64, start))
    return float(found[1]) if found and offset < os.fstat(reader.fd).st_size else None


def base_size(reader: LogReader) -> int:
    cursor = reader.beginning()
    deque(islice(reader.read(cursor), reader.header.is_cut), 0)
    return cursor.size


def remove(log: str, kind: str) -> None:
    with suppress(OSError):
        os.unlink(paths.companion(log, kind))


def mark_failure(log: str, why: str, is_member: bool) -> None:
    """On a full disk the mark is left empty."""
    if is_member:
        with suppress(OSError):
            os.close(files.private(f"{os.path.dirname(log)}/{_FLAG}", os.O_WRONLY | os.O_CREAT))
    with suppress(OSError), open(paths.companion(log, "uncut"), "wb", 0, opener=files.private) as f:
        files.write(f.fileno(), f"{why}\n".encode(errors="replace"))


def why_uncut(log: str) -> str | None:
    """None unless the last cut has failed."""
    with suppress(OSError), open(paths.companion(log, "uncut"), "rb") as mark:
        return mark.read().decode(errors="replace").strip() or "the disk was full"
    return None


def uncut_members(folder: str) -> list[str]:
    """The logs in a family's folder whose last cut has failed."""
    names = os.listdir(folder) if os.access(f"{folder}/{_FLAG}", os.F_OK) else []
    stems = (name.removesuffix(".uncut") for name in names if name.endswith(".uncut"))
    return [f"{folder}/{stem}{paths.LOG_SUFFIX}" for stem in stems]
