"""Removes the files of members that have a tombstone. Any step may be done again.

Whoever changes something here holds the lock of the family's folder alone, as a repair does.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from supervisor._core import context
from supervisor._os import files
from supervisor._store import overruns, paths
from supervisor._store.index import Index
from supervisor._store.reader import reading
from supervisor._store.tombstones import Tombstones, is_erased, stem_of
from supervisor._store.witnesses import Witnesses
from supervisor.errors import LogDamaged


class Eraser:
    def __init__(self, directory: Path, folder: str, statuses: str | None = None) -> None:
        """`folder` holds the family's logs, relative to the directory. `statuses` is a folder."""
        index = Index(directory, folder)
        self._directory, self.tombstones = directory, Tombstones(index.logs)
        # The logs come last: a witness without its log is a loss, and a log names its snapshots.
        witnesses = Witnesses(directory).mark_of(index.logs)
        self._folders = [*filter(None, [statuses]), index.folder, witnesses, index.logs]

    def has_files(self, stem: str) -> bool:
        return any(_matching(folder, stem.__eq__) for folder in reversed(self._folders))

    def erase(self, stem: str, path: str) -> None:
        if not self.tombstones.has(stem):
            self.tombstones.add(stem)
        overruns.remove(self._directory, path)
        self.finish(stem)

    def finish(self, stem: str = "") -> None:
        """Every erasure that was decided. A `stem` that is among them saves working it out."""
        new = self.tombstones.new()
        others = new - {paths.digest(stem)}
        files.sync_folder(self.tombstones.folder)  # Whoever decided may have died before this.
        self._remove(lambda own: own == stem or (bool(others) and paths.digest(own) in others))
        if self.tombstones.may_have_new():
            with suppress(OSError):  # On a full disk they stay new, which counts just the same.
                self.tombstones.file_away(new)

    def free(self, stem: str) -> None:
        """Let an erased member's name be used again."""
        self.finish(stem)
        if self.tombstones.may_have_new():
            self.tombstones.file_away(self.tombstones.new())  # This time its error is raised.
        self.tombstones.remove(stem)

    def _remove(self, is_wanted: Callable[[str], bool]) -> None:
        found = {folder: _matching(folder, is_wanted) for folder in self._folders}
        stems = {stem_of(name) for names in found.values() for name in names}
        for stem in sorted(stems):
            _remove_gate_snapshots(self._directory, self._log_id(stem))
        for folder, names in found.items():
            _unlink(folder, names)

    def _log_id(self, stem: str) -> str | None:
        log = f"{self.tombstones.folder}/{stem}{paths.LOG_SUFFIX}"
        with suppress(OSError, LogDamaged), reading(log) as reader:
            return reader.header.log_id
        return None


def take_back_gate_snapshot(log: str, log_id: str) -> None:
    """In the gate, once it has saved one: the member may have been erased since it was read."""
    if context.launch and is_erased(log):
        _remove_gate_snapshots(context.launch.settings.directory, log_id)


def _remove_gate_snapshots(directory: Path, log_id: str | None) -> None:
    """Those of one log, or with no id, of all. They are only a cache."""
    prefix = f"{paths.file_name(log_id)}-" if log_id else ""
    for folder in sorted(paths.run_folder(directory).glob(f"{paths.GATE_PREFIX}*")):
        _unlink(str(folder), [name for name in _names(str(folder)) if name.startswith(prefix)])


def _matching(folder: str, is_wanted: Callable[[str], bool]) -> list[str]:
    parts = (name.partition(".") for name in _names(folder))
    return [f"{stem}.{kind}" for stem, _, kind in parts if stem and kind and is_wanted(stem)]


def _names(folder: str) -> list[str]:
    with suppress(FileNotFoundError):
        return os.listdir(folder)
    return []


def _unlink(folder: str, names: Iterable[str]) -> None:
    """It syncs even for no names, as an earlier attempt may have died before its sync."""
    for name in names:
        with suppress(FileNotFoundError):
            os.unlink(f"{folder}/{name}")
    with suppress(FileNotFoundError):
        files.sync_folder(folder)
