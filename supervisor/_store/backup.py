"""A copy of a tree's logs as they all were at one moment, taken while it runs."""

import os
import random
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor._os import clock, files
from supervisor._store import layout, lines, losses, paths
from supervisor._store.directory import check_owner
from supervisor._store.folders import find
from supervisor._store.pause import paused
from supervisor._store.witnesses import Witnesses
from supervisor.errors import SupervisorError

_ATTEMPTS = 10
_BLOCK = 1 << 16


class _Length(NamedTuple):
    stamp: tuple[int, int, int]  # The file's inode, size and time of change.
    whole: int  # Up to the end of its last whole line. The rest may yet be cut off.


class _Moved(Exception):
    """A log was moved, replaced or cut back since its length was noted."""


def back_up(directory: Path, target: Path) -> int:
    """Returns how many logs were copied. The target appears whole or not at all."""
    directory, target = directory.resolve(), target.absolute()
    check_owner(directory)
    if os.path.lexists(target):
        raise SupervisorError(f"{target} exists; a backup makes a new directory")
    inner = {up for name in find(directory, paths.LOG_SUFFIX) for up in Path(name).parents}
    if any(target.resolve().is_relative_to((directory / up).resolve()) for up in {Path(), *inner}):
        raise SupervisorError(f"{target} lies in the directory that is to be backed up")
    files.make_folder(target.parent)
    for _ in range(_ATTEMPTS):
        draft = Path(tempfile.mkdtemp(prefix=f".{target.name[:50]}.partial-", dir=target.parent))
        try:
            count = _copy(directory, draft)
            draft.rename(target)
        except _Moved:
            clock.sleep(random.uniform(0, 0.1))  # Another backup may have broken the pause.
        else:
            for folder in target.parents:  # An earlier backup may have died while making them.
                if folder.stat().st_dev == target.stat().st_dev:
                    files.sync_folder(folder)
            return count
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    raise SupervisorError(f"the logs in {directory} kept being moved or replaced during the backup")


def _copy(directory: Path, draft: Path) -> int:
    witnesses, stamp = Witnesses(directory), layout.stamp(directory)
    missing = witnesses.missing()
    before = _lengths(directory, {})  # In the pause, only logs that changed are read again.
    with paused(directory) as has_held:
        lengths = _lengths(directory, before)
        # These are written over in place, so a length would not do.
        pending = {name: _read(directory / name) for name in find(directory, ".pending")}
        if not has_held():
            raise _Moved
    for name, length in lengths.items():
        # Before the copy: a repair would clear these, but it also makes the copy start again.
        lost = _losses(directory / name)
        _write(draft / name, _blocks(directory / name, length))
        if lost:
            _write(paths.beside(draft / name, "lost"), (f"{text}\n".encode() for text in lost))
    for log in {*missing, *witnesses.missing()}:  # Before and after, so that none slips between.
        Witnesses(draft).record(draft / log.relative_to(directory))
    for name, content in pending.items():
        _write(draft / name, iter([content]))
    for name in paths.HASH_SEED, paths.LAYOUT:
        if content := _read(directory / name):
            _write(draft / name, iter([content]))
    if layout.stamp(directory) != stamp:  # A log that moved may have been seen in neither place.
        raise _Moved
    for folder, _, _ in os.walk(draft):
        files.sync_folder(folder)
    return len(lengths)


def _losses(log: Path) -> list[str]:
    """The copy has no snapshot or torn line to show them, so it needs them noted."""
    shown = losses.unreported(log)  # First, or a server that starts now could report one unseen.
    return [loss.text for loss in (*losses.reported(log), *shown) if loss and loss.serious]


def _lengths(directory: Path, known: dict[str, _Length]) -> dict[str, _Length]:
    found = {}
    for name in find(directory, paths.LOG_SUFFIX):
        with suppress(FileNotFoundError):
            status = os.stat(path := f"{directory}/{name}")
            stamp = status.st_ino, status.st_size, status.st_ctime_ns
            old = known.get(name)
            is_same = old and old.stamp == stamp and old.whole == status.st_size
            found[name] = old if old and is_same else _Length(stamp, _whole(path, status.st_size))
    return found


def _whole(path: str, size: int) -> int:
    with open(path, "rb", buffering=0) as file:
        return lines.whole_size(file.fileno(), size)


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def _blocks(path: Path, length: _Length) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            left = length.whole if os.fstat(file.fileno()).st_ino == length.stamp[0] else -1
            while left > 0 and (block := file.read(min(left, _BLOCK))):
                left -= len(block)
                yield block
    except FileNotFoundError:
        raise _Moved from None
    if left:
        raise _Moved


def _write(path: Path, blocks: Iterator[bytes]) -> None:
    files.make_folder(path.parent)
    with open(path, "wb", 0, opener=files.private) as file:
        for block in blocks:
            files.write(file.fileno(), block)
        files.sync(file.fileno())
