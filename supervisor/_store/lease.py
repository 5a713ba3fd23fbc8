"""Which programs have a directory open. Unlike their doors, this outlives any one root.

Each takes a shared lock on one file. A root that ends on purpose writes why in that file and
unlinks it, so those programs learn of it whenever they next look, and later ones start afresh.
Beside it lies their tree's outline, which a newcomer must match even while no root runs.
"""

import fcntl
import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

from supervisor._core import records
from supervisor._os import system
from supervisor._store import paths
from supervisor.errors import GaveUp, NotRunning


def open_file(directory: Path) -> FileIO:
    return FileIO(_path(directory), "a+", opener=system.private)


def try_lock(file: FileIO, how: int = fcntl.LOCK_SH) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, how | fcntl.LOCK_NB)
        return True
    return False


def unlock(file: FileIO) -> None:
    """At once, even if a subprocess that is being launched has a copy."""
    fcntl.flock(file, fcntl.LOCK_UN)


def any_left(directory: Path) -> bool:
    with suppress(OSError), FileIO(_path(directory)) as file:
        return not try_lock(file, fcntl.LOCK_EX)
    return False


def dismiss(directory: Path, why: NotRunning) -> None:
    with suppress(OSError), open_file(directory) as file:
        _path(directory).unlink()
        file.write(f"{type(why).__name__} {why}".encode(errors="replace"))


def dismissal(file: FileIO) -> NotRunning | None:
    kind, _, why = os.pread(file.fileno(), 1 << 16, 0).decode(errors="replace").partition(" ")
    return (GaveUp if kind == "GaveUp" else NotRunning)(why) if kind else None


def record_outline(directory: Path, outline: dict[str, str]) -> None:
    """Say that the members' tree has had its first start, and what it is."""
    with suppress(OSError), open(_outline_path(directory), "wb", opener=system.private) as file:
        file.write(records.seal(f'{{"outline":{records.to_json(outline)}'))


def recorded_outline(directory: Path) -> dict[str, str] | None:
    with suppress(OSError):
        return (records.unseal(_outline_path(directory).read_bytes()) or {}).get("outline")
    return None


def forget_outline(directory: Path) -> None:
    _outline_path(directory).unlink(missing_ok=True)


def _outline_path(directory: Path) -> Path:
    return paths.run_folder(directory) / "outline"


def _path(directory: Path) -> Path:
    return paths.run_folder(directory) / "members"
