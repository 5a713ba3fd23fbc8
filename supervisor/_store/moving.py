"""Brings a directory's files to where a spec wants them, before any child starts.

The layout names each move before its first rename, and calls it finished after its last is on
disk. So whichever root comes next can finish it, whatever its own spec.
"""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._core.places import Move, Place
from supervisor._core.spec import Spec
from supervisor._os import files
from supervisor._store import layout, locks, operator_log, paths, retiring
from supervisor._store.layout import Layout
from supervisor.errors import StartError


def settle(directory: Path, root: Spec, processes: int, is_deploy: bool = False) -> None:
    """Raises `StartError`, with nothing changed, if the spec does not fit the directory.

    `processes` is from `locks.join_processes`.
    """
    before = layout.read(directory)
    after = layout.plan(directory, root, before)
    try:
        retiring.check_idle(directory, before, after)
    except StartError as error:
        if not is_deploy:
            raise
        # It began behind the gate. The old processes are gone, so a refusal would stop them all.
        operator_log.note(f"retired all the same, so list it again: {error}")
    if not (before.unfinished or after.unfinished):
        with suppress(OSError):  # A full disk must not stop reads. The next start tries again.
            if after != before:
                _write(directory, after)
            elif after.places:  # The root that wrote it may have died before this.
                files.sync_folder(paths.run_folder(directory))
        return
    locks.await_other_processes(processes, directory)
    if before.unfinished:
        files.sync_folder(paths.run_folder(directory))
        _finish(directory, before)
    # Again, as the last tree's processes may have written until now.
    after = layout.plan(directory, root, layout.read(directory))
    for old, new in after.unfinished:
        if old.at != new.at:
            _clear(directory, new)
    _write(directory, after)
    if after.unfinished:
        _finish(directory, after)


def _finish(directory: Path, begun: Layout) -> None:
    for move in begun.unfinished:
        if move.old.at != move.new.at:
            _move(directory, move)
        operator_log.note(f"{move.old.path} goes on as {move.new.path}, in {move.new.at}")
    _write(directory, begun._replace(unfinished=()))


def _move(directory: Path, move: Move) -> None:
    sources, targets = (layout.parts(directory, place) for place in move)
    for source, target in zip(sources, targets, strict=True):
        if os.path.lexists(source):
            files.make_folder(os.path.dirname(target))
            _sync_above(directory, target)  # Or a power cut could take it along with a new folder.
            files.rename(source, target)
    _sync_above(directory, *sources, *targets)


def _clear(directory: Path, place: Place) -> None:
    """The place has no data, but a start may have left an empty log there, or an index."""
    if found := [part for part in layout.parts(directory, place) if os.path.lexists(part)]:
        for part in reversed(found):  # A witness goes before its log, which would seem missing.
            _remove(part)
            _sync_above(directory, part)


def _remove(part: str) -> None:
    if os.path.isdir(part) and not os.path.islink(part):
        for name in os.listdir(part):
            _remove(f"{part}/{name}")
        os.rmdir(part)
    else:
        os.unlink(part)


def _sync_above(directory: Path, *parts: str) -> None:
    above = {up for part in parts for up in Path(part).parents if up.is_relative_to(directory)}
    for folder in sorted(above):
        with suppress(FileNotFoundError):
            files.sync_folder(folder)


def _write(directory: Path, new: Layout) -> None:
    file = directory / paths.LAYOUT
    with open(draft := f"{file}.new", "wb", 0, opener=files.private) as opened:
        files.write(opened.fileno(), new.encode())
        files.sync(opened.fileno())
    os.replace(draft, file)
    files.sync_folder(file.parent)
