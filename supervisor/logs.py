"""Find, read and move logs. Nothing here starts a process."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from supervisor._core import plain, records
from supervisor._core.records import Record
from supervisor._os import clock, files, ids
from supervisor._store import folders, lines, locks, paths
from supervisor._store.reader import Cursor, LogReader, Position, reading
from supervisor._store.witnesses import Witnesses

__all__ = [
    "Follower",
    "Reader",
    "Record",
    "companion",
    "create",
    "find",
    "folder_of",
    "is_missing",
    "is_torn",
    "move",
    "path_of",
    "read_events",
    "read_id",
]


def path_of(*names: str) -> str:
    """Where `Child(..., log=names)` has its log, relative to the tree's directory."""
    if not names:
        raise ValueError("a log needs at least one name")
    return paths.log_name(names)


def folder_of(*names: str) -> str:
    """The folder of the logs whose names begin with these, relative to the tree's directory."""
    return "/".join(map(paths.file_name, names))


def companion(log: str | Path, kind: str) -> Path:
    """The path of a file that belongs to a log, such as its "snapshot" or its "torn" records."""
    return paths.beside(log, kind)


def find(folder: str | Path, *, recursive: bool = True) -> list[str]:
    """The logs under a folder, relative to it, in order of name. A missing folder has none.

    Hidden names are skipped. Links to folders are followed, unless they lead in a circle.
    """
    return folders.find(folder, paths.LOG_SUFFIX, recursive)


class Reader:
    """A log's records, oldest first. It is safe to read while the log's server writes.

    Each loop opens the file anew, and ends before a torn last line. At a bad, missing or repeated
    line it raises `LogDamaged`, which names the file and the line.
    """

    def __init__(self, log: str | Path) -> None:
        self._log, self._cursor = log, Cursor()

    def __iter__(self) -> Iterator[Record]:
        self._cursor = Cursor()
        with reading(self._log) as reader:
            self._cursor = reader.beginning()
            yield from reader.read(self._cursor)

    @property
    def log_id(self) -> str:
        """The id of the log that the records came from. It is empty until a loop has begun."""
        return self._cursor.log_id

    @property
    def line(self) -> int:
        """In a loop, the current record's line number, counted from 1."""
        return self._cursor.lines


class Follower:
    """Reads a log bit by bit, as it grows. It keeps no file open."""

    def __init__(self, log: str | Path) -> None:
        self._log = log
        self._position: Position | None = None
        self.log_id = ""  # Once it has read.

    def read(self) -> tuple[list[Record], bool]:
        """The records that have come since the last time, and whether those are all that it has.

        They are, the first time, and if the log has been replaced, cut or repaired meanwhile.
        """
        fd = os.open(self._log, os.O_RDONLY)
        try:
            known = self._resume(fd)
            if known is None:
                self._reader = LogReader(self._log, fd)
                self._reader.read_header()
            cursor = known or self._reader.beginning()
            found = list(self._reader.read(cursor))
            self._position, self.log_id = self._reader.position(cursor), cursor.log_id
        finally:
            os.close(fd)
        return found, known is None

    def _resume(self, fd: int) -> Cursor | None:
        position, self._position = self._position, None  # After an error it begins again.
        if position is None:
            return None
        self._reader.fd = fd
        return self._reader.resume_unchanged(position)


def read_events(log: str | Path, *, in_bulk: bool = False) -> Iterable[tuple[float, Any]]:
    """The time and the event of each `emit`, oldest first, as `Reader` finds them.

    `in_bulk` is twice as fast, once it has spent some 7 ms on an import.
    """
    if in_bulk:
        with reading(log) as reader:
            if found := reader.timed_events():
                return found
    return ((record.time, event) for record in Reader(log) for event in record.events)


def read_id(log: str | Path) -> str | None:
    """A log's id, or None if there is no such file."""
    with suppress(FileNotFoundError), reading(log) as reader:
        return reader.header.log_id
    return None


def is_missing(log: str | Path) -> bool:
    """Whether a log that a server has opened is gone, other than by `move`."""
    log = Witnesses.path_of(log)
    witnesses = Witnesses.above(log)
    return witnesses is not None and not log.exists() and witnesses.has_existed(log)


def is_torn(log: str | Path) -> bool:
    """Whether a log ends in a record that was cut short, or that is still being written."""
    with open(log, "rb", buffering=0) as file:
        return bool(lines.torn(file.fileno()))


def create(log: str | Path, events: list[Any]) -> None:
    """Make a new log whose one record holds these events of plain JSON, and have it on disk.

    A kill may leave half of it. So make it where no server looks, and then `move` it.
    """
    if plain.encode(events) is None:
        raise TypeError(
            "these events would not come back as they are: use only dicts with text keys, lists, "
            "text, finite numbers, booleans and None, and nothing that holds itself"
        )
    files.make_folder(folder := Path(log).absolute().parent)
    header = records.encode_header(ids.random_hex(16), clock.now())
    record = records.encode(1, clock.now(), "", [*map(records.to_json, events)], "null")
    with open(log, "xb", buffering=0, opener=files.private) as file:
        files.write(file.fileno(), header + record)
        files.sync(file.fileno())
    files.sync_folder(folder)


def move(
    source: str | Path, target: str | Path, *, stop: Callable[[], object] | None = None
) -> None:
    """Rename a log with its companions, or a folder of logs, and have that on disk.

    The target must not exist; its missing parents are made. `stop` is to end the logs' servers,
    none of which can start again before the move. Without it, a running server takes back what it
    has not answered, and raises `LogGone` from its next write or start.
    """
    source, target = Path(source).absolute(), Path(target).absolute()
    source = Witnesses.path_of(source)
    is_folder = source.is_dir()
    with ExitStack() as locked:
        for folder in [at for at, *_ in os.walk(source)] if is_folder else [str(source.parent)]:
            locked.enter_context(locks.lock_folder(folder, shared=False))
        if os.path.lexists(target):  # `rename` would replace it, and lose a log.
            raise FileExistsError(f"cannot move {source} to {target}, which exists")
        os.lstat(source)  # A log that is missing must keep its witness.
        moving = [source / name for name in find(source)] if is_folder else [source]
        if stop is not None:
            stop()
            locks.await_writers(moving)
        files.make_folder(target.parent)
        # Before the rename, or a kill in between would have the log reported as missing.
        if witnesses := Witnesses.above(source):
            witnesses.clear(source)
        source.rename(target)
        for kind in () if is_folder else paths.COMPANIONS:
            with suppress(FileNotFoundError):
                companion(source, kind).rename(companion(target, kind))
    for parent in target.parent, source.parent:
        with suppress(FileNotFoundError):  # Another program may have moved the whole folder.
            files.sync_folder(parent)
