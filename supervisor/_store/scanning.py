"""Reads members' names, undelivered casts and dead letters from the files, beside their writers."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from supervisor._core import records
from supervisor._core.bookkeeping import AT_ONCE, Bookkeeping
from supervisor._store import folders, layout, paths
from supervisor._store.index import Entry, Index
from supervisor._store.pending import PendingFile
from supervisor._store.reader import Cursor, LogReader, reading
from supervisor._store.tombstones import Tombstones
from supervisor.errors import LogDamaged


def member_names(folder: str) -> list[str]:
    """The names of the members that have a log in a family's folder."""
    return sorted(filter(None, (_name_of(folder, stem) for stem in _stems(folder, ".jsonl"))))


def members(folder: str, only_logged: bool = False) -> Iterator[tuple[str, str]]:
    """Each member's name and log, in no order and in flat memory. Its first call may lack a log."""
    is_erased = _erased_in(folder)
    with suppress(FileNotFoundError), os.scandir(folder) as found:
        for file in found:
            stem, _, kind = file.name.rpartition(".")
            if kind in ("jsonl", "pending") and is_erased(stem):
                continue
            log = f"{folder}/{stem}{paths.LOG_SUFFIX}"
            if kind == "pending" and not only_logged and not os.path.lexists(log):
                yield from {(call.intent.name, log) for call in PendingFile(file.path).read()}
            elif file.name.endswith(paths.LOG_SUFFIX) and (name := member_name(log)):
                yield name, log


def read_bookkeeping(log: str, bookkeeping: Bookkeeping) -> Iterator[None]:
    """Fill it in from a log. This yields after each record, so that its caller may pause."""
    with suppress(FileNotFoundError), reading(log) as reader:
        for record in reader.read() if reader.header.format > 1 else ():  # Format 1 has none.
            bookkeeping.read(record)
            yield


def latest_bookkeeping(log: str) -> tuple[Bookkeeping, str]:
    """As of a log's last sound record, and what is wrong with the log, if anything.

    The records that a snapshot covers are checked, and not decoded.
    """
    bookkeeping = Bookkeeping()
    try:
        with reading(log) as reader:
            bookkeeping, cursor = _from_snapshot(reader)
            for record in reader.read(cursor):
                bookkeeping.read(record)
    except LogDamaged as error:
        return bookkeeping, str(error)
    except FileNotFoundError:
        pass
    except OSError as error:
        return bookkeeping, f"{log}: {error.strerror}"
    return bookkeeping, ""


def _from_snapshot(reader: LogReader) -> tuple[Bookkeeping, Cursor]:
    with suppress(OSError, LookupError, TypeError, ValueError):  # It is only a cache.
        saved = records.unseal(paths.beside(reader.path, "snapshot").read_bytes()) or {}
        if cursor := reader.resume(saved["place"], quick=False):
            return Bookkeeping(saved["bookkeeping"]), cursor
    return Bookkeeping(), reader.beginning()


def all_bookkeeping(
    directory: Path, matters: Callable[[Entry], bool], folder: str = "", way: tuple[str, ...] = ()
) -> Iterator[Bookkeeping]:
    """That of each log. In a family with an index, only of the members whose entry `matters`."""
    here, index = os.path.join(directory, folder), Index(directory, folder)
    if folder and index.is_complete():
        logs = [index.log_of(entry.name) for entry in index.entries() if matters(entry)]
    else:
        logs = [f"{here}/{stem}{paths.LOG_SUFFIX}" for stem in _stems(here, paths.LOG_SUFFIX)]
        way = (*way, here)
        with suppress(FileNotFoundError), os.scandir(here) as found:
            for inner in found:
                if inner.name[0] != "." and folders.leads_on(inner.path, way):
                    yield from all_bookkeeping(
                        directory, matters, os.path.join(folder, inner.name), way
                    )
    known = layout.read_if_sound(directory)
    for log in logs:
        bookkeeping, name = Bookkeeping(), os.path.relpath(log, directory)
        with suppress(LogDamaged):  # That is for `check` to report, and must hide no other log.
            for _ in read_bookkeeping(log, bookkeeping):
                pass
        # A copy of a log holds no letters of its own.
        bookkeeping.letters = {
            key: own
            for key, letter in bookkeeping.letters.items()
            if (own := known.own_letter(letter, name))
        }
        yield bookkeeping


def index_entries(folder: str) -> Iterator[Entry | None]:
    """What a family's index must hold. None comes in between, so that its caller may pause."""
    for stem in _stems(folder, ".pending"):
        for call in PendingFile(f"{folder}/{stem}.pending").read():
            yield Entry(call.intent.name, AT_ONCE)
        yield None
    for stem in _stems(folder, paths.LOG_SUFFIX):
        # A member with a bad log cannot start, and its repair has the index built again.
        with suppress(LogDamaged, OSError):
            yield from read_bookkeeping(
                f"{folder}/{stem}{paths.LOG_SUFFIX}", bookkeeping := Bookkeeping()
            )
            due = AT_ONCE if bookkeeping.owes_synced else bookkeeping.next_due()
            if (due is not None or bookkeeping.letters) and (name := _name_of(folder, stem)):
                yield Entry(name, due, bool(bookkeeping.letters))
        yield None


def member_name(log: str) -> str | None:
    """None for a file that no member would open. If a log cannot say, its file's name will do."""
    folder, stem = os.path.split(log.removesuffix(paths.LOG_SUFFIX))
    try:
        return _name_of(folder, stem)
    except (LogDamaged, OSError):  # Whoever reads the log meets this again.
        return stem


def _erased_in(folder: str) -> Callable[[str], bool]:
    tombstones = Tombstones(folder)
    return tombstones.has if tombstones.may_have_any() else lambda _: False


def _stems(folder: str, suffix: str) -> list[str]:
    with suppress(FileNotFoundError):
        stems = [name.removesuffix(suffix) for name in os.listdir(folder) if name.endswith(suffix)]
        return list(filterfalse(_erased_in(folder), stems))
    return []


def _name_of(folder: str, stem: str) -> str | None:
    """None for a file that no member would open, such as a copy."""
    name = stem
    if "+" in stem:  # Then the file's name does not spell the member's.
        try:
            with reading(f"{folder}/{stem}{paths.LOG_SUFFIX}") as reader:
                name = reader.header.member
        except FileNotFoundError:
            return None
    return name if name and paths.file_name(name) == stem else None
