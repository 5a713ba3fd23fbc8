"""Find, read and move logs. Nothing here starts a process."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from supervisor._core import plain, records
from supervisor._core.records import Cursor, Record, unseal
from supervisor._os import files
from supervisor._store import folders, locks, paths
from supervisor._store.witnesses import Witnesses

__all__ = [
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

_BLOCK, _AT_ONCE = 1 << 13, 1 << 16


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
        self._cursor = Cursor(log)

    def __iter__(self) -> Iterator[Record]:
        cursor = self._cursor = Cursor(self._cursor.path)
        with open(cursor.path, "rb") as file:
            cursor.read_header(file)
            yield from cursor.read(file)

    @property
    def log_id(self) -> str:
        """The id of the log that the records came from. It is empty until a loop has begun."""
        return self._cursor.log_id

    @property
    def line(self) -> int:
        """In a loop, the current record's line number, counted from 1."""
        return self._cursor.lines


def read_events(log: str | Path, *, in_bulk: bool = False) -> Iterable[tuple[float, Any]]:
    """The time and the event of each `emit`, oldest first, as `Reader` finds them.

    `in_bulk` is twice as fast, once it has spent some 7 ms on an import.
    """
    if in_bulk:
        from supervisor._core import bulk

        with open(log, "rb", _BLOCK) as file:
            Cursor(log).read_header(file)
            body = file.read(_AT_ONCE)
        if len(body) < _AT_ONCE and (found := bulk.timed_events(body)):
            return found
    return ((record.time, event) for record in Reader(log) for event in record.events)


def read_id(log: str | Path) -> str | None:
    """A log's id, or None if there is no such file."""
    cursor = Cursor(log)
    with suppress(FileNotFoundError), open(log, "rb") as file:
        cursor.read_header(file)
    return cursor.log_id or None


def is_missing(log: str | Path) -> bool:
    """Whether a log that a server has opened is gone, other than by `move`."""
    log = Witnesses.path_of(log)
    witnesses = Witnesses.above(log)
    return witnesses is not None and not log.exists() and witnesses.has_existed(log)


def is_torn(log: str | Path) -> bool:
    """Whether a log ends in a record that was cut short, or that is still being written."""
    last_line = Path(log).read_bytes().rpartition(b"\n")[2]
    return bool(last_line.strip()) and unseal(last_line) is None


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
    with open(log, "xb", opener=files.private) as file:
        file.write(records.encode_header(os.urandom(16).hex(), time.time()))
        file.write(records.encode(1, time.time(), "", [*map(records.to_json, events)], "null"))
        file.flush()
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
        if witnesses := Witnesses.above(source):  # First, so that a kill leaves no false one.
            witnesses.clear(source)
        source.rename(target)
        for kind in () if is_folder else paths.COMPANIONS:
            with suppress(FileNotFoundError):
                companion(source, kind).rename(companion(target, kind))
    for parent in target.parent, source.parent:
        with suppress(FileNotFoundError):  # Another program may have moved the whole folder.
            files.sync_folder(parent)
