"""What a directory remembers of its listed servers and families, and whether a spec fits that.

Nothing here changes a file or reads a member's log. `moving.py` carries a plan out.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor._core.places import Move, Place, check_not_listed
from supervisor._core.records import Fields
from supervisor._core.spec import Kind, Spec, is_within
from supervisor._store import index, paths, tombstones
from supervisor._store.pending import PendingFile
from supervisor._store.witnesses import Witnesses
from supervisor.errors import StartError

_FORMAT = 3


class Layout(NamedTuple):
    places: tuple[Place, ...] = ()  # Of those that are listed, and of the retired that have data.
    moves: tuple[Move, ...] = ()  # All that there have been, oldest first.
    unfinished: tuple[Move, ...] = ()  # Those of them whose files may not all have moved.
    retired: tuple[str, ...] = ()  # The paths of those places that are not listed.

    def encode(self) -> bytes:
        return json.dumps({"format": _FORMAT, **self._asdict()}).encode()

    def present_path(self, path: str) -> str:
        if all(place.path != path for place in self.places):
            for move in self.moves:
                path = move.path_after(path)
        return path

    def moved(self) -> tuple[tuple[str, str, Kind], ...]:
        """For `Spec.moved`. Stored calls may use an old path long after `formerly` is gone."""
        found, kept = {}, {place.path for place in self.places}
        for at, (old, _) in enumerate(self.moves):
            path = old.path
            for move in self.moves[at:]:
                path = move.path_after(path)
            found[old.path] = old.path, path, old.kind
        return tuple(each for each in found.values() if each[0] != each[1] and each[1] in kept)

    def own_letter(self, letter: Fields, log: str) -> Fields | None:
        """A letter that was found in this log, with today's paths. None if the log is a copy."""
        for start in range(len(self.moves) + 1):  # It may have been written after any of them.
            moved = dict(letter)
            for move in self.moves[start:]:
                moved["log"] = move.log_after(moved["log"])
                for field in "holder", "to", "from":
                    moved[field] = moved[field] and move.path_after(moved[field])
            if moved["log"] == log:
                return moved
        return None

    def is_moving(self, log: str) -> bool:
        return any(is_within(log, place.at) for move in self.unfinished for place in move)


def read(directory: Path) -> Layout:
    file = f"{directory}/{paths.LAYOUT}"
    try:
        with open(file, "rb", buffering=0) as opened:
            stored = json.loads(opened.read())
        if stored["format"] > _FORMAT:
            raise StartError(f"{file} was written by a later version; upgrade scorecards")
        moves, unfinished = (
            tuple(Move(Place(*old), Place(*new)) for old, new in stored[field])
            for field in ("moves", "unfinished")
        )
        places = tuple(Place(*place) for place in stored["places"])
        return Layout(places, moves, unfinished, tuple(stored.get("retired", ())))
    except (FileNotFoundError, NotADirectoryError):
        return Layout()
    except (ValueError, TypeError, LookupError):
        raise StartError(
            f"{file} is damaged; restore it from a backup, or delete it to have the next start "
            "take its spec on trust"
        ) from None


def read_if_sound(directory: Path) -> Layout:
    """For those who only look at a directory, and must do so when it is damaged too."""
    with suppress(StartError, OSError):
        return read(directory)
    return Layout()


def locate(directory: Path, root: Spec) -> dict[str, Path]:
    """By present path: where each listed server's log and each family's folder lies now.

    That is before any move, and it need not exist. Raises `StartError` as a start would.
    """
    before = read(directory)
    after = plan(directory, root, before)
    found = {}
    for path in _listed(root):
        place = next(place for place in after.places if place.path == path)
        place = next((old for old, new in after.unfinished if new == place), place)
        for old, new in before.unfinished:
            if new == place and os.path.lexists(directory / old.at):
                place = old
        found[path] = directory / place.at
    return found


def without_moves(directory: Path, root: Spec) -> dict[str, Path]:
    """`locate`, by the spec alone."""
    return {path: directory / place.at for path, place in _listed(root).items()}


def plan(directory: Path, root: Spec, before: Layout) -> Layout:
    """The layout for this spec, with the moves that lead to it as unfinished. Or `StartError`."""
    try:
        check_not_listed(root)
    except ValueError as error:
        raise StartError(str(error)) from None
    listed, specs, survey = _listed(root), root.workers(), _Survey(directory, before)
    moves = [
        Move(old, new)
        for path, new in listed.items()
        if (old := survey.source_of(new, specs[path].formerly))
    ]
    accounted_for = {*listed.values(), *(move.old for move in moves)}
    left = [old for old in before.places if old not in accounted_for and survey.has_data(old)]
    if gone := [old for old in left if not root.is_retired(old.path)]:
        raise _refusal(directory, "; ".join(_what_to_write(old, root) for old in gone))
    places = (*listed.values(), *left)
    for move in moves:
        survey.check_way(move, places)
    after = Layout(places, (*before.moves, *moves), tuple(moves), tuple(old.path for old in left))
    for was, present, _ in after.moved():
        if root.find(was) and all(place.path != was for place in before.places):
            raise _refusal(
                directory,
                f"{was!r} has moved to {present!r}, and calls, casts and timers to it go there: "
                f"give the new child another name, or to move the data back, write "
                f"formerly={present!r} on it in place of listing {present!r}",
            )
    return after


def parts(directory: Path, place: Place) -> list[str]:
    """Each file or folder that moves with a place, its log or folder first."""
    own = f"{directory}/{place.at}"
    witness = Witnesses(directory).mark_of(own)
    if place.kind == "family":
        return [own, witness, index.Index(directory, place.at).folder]
    return [own, witness, *(paths.companion(own, kind) for kind in paths.COMPANIONS)]


def stamp(directory: Path) -> object:
    """It changes with each step of a move."""
    with suppress(FileNotFoundError):
        status, layout = os.stat(directory / paths.LAYOUT), read_if_sound(directory)
        waiting = [part for move in layout.unfinished for part in parts(directory, move.old)]
        return status.st_ino, status.st_mtime_ns, layout, [*map(os.path.lexists, waiting)]
    return None


class _Survey:
    """What lies at each place, or will once the unfinished moves are done."""

    def __init__(self, directory: Path, layout: Layout) -> None:
        self._directory, self._layout = directory, layout
        self._known = {place.path: place for place in layout.places}

    def source_of(self, new: Place, formerly: tuple[str, ...]) -> Place | None:
        """The earlier place whose files are to move to this one."""
        earlier = [self._earlier(path, new) for path in formerly]
        if new in self._layout.places:  # It may have kept its log, by `log=`.
            earlier = [old for old in earlier if old.at != new.at or old.path in self._known]
        if not (with_data := [old for old in earlier if self.has_data(old)]):
            # Even a log with no record moves, since proxies know it by its id.
            alike = (old for old in earlier if old.kind == new.kind and self._was_listed(old))
            old = next(alike, None)
            return old if old and not self.has_data(new) else None
        old = with_data[0]
        if old.kind != new.kind:
            raise self._refusal(
                f"{old.path!r} was a {old.kind}, and cannot go on as the {new.kind} {new.path!r}; "
                f"take it out of formerly=, and write retired=[{old.path!r}] to drop it"
            )
        if rivals := with_data[1:] or [new] * (old.at != new.at and self.has_data(new)):
            raise self._refusal(
                f"both {old.path!r} and {rivals[0].path!r} have data, in {old.at} and "
                f"{rivals[0].at}; to go on with {rivals[0].path!r}, take {old.path!r} out of "
                f"formerly= and write retired=[{old.path!r}]; or else set {rivals[0].at} aside "
                "with supervisor.logs.move"
            )
        return old

    def has_data(self, place: Place) -> bool:
        if any(place.at == old.at != new.at for old, new in self._layout.unfinished):
            return False
        sources = [old for old, new in self._layout.unfinished if new.at == place.at]
        return any(_has_data(self._directory, own) for own in (place, *sources))

    def check_way(self, move: Move, places: tuple[Place, ...]) -> None:
        """Whatever would fail a rename must be known before the first."""
        old, new = move
        if old.at == new.at:
            return
        what = f"{old.path!r} cannot move to {new.path!r}"
        for other in places:
            if other != new and any(is_within(other.at, own.at) for own in move):
                raise self._refusal(f"{what}: {other.path!r} has its data in the way, {other.at}")
        source, target = self._directory / old.at, self._directory / new.at
        is_leaving = any(earlier.old.at == new.at for earlier in self._layout.unfinished)
        if new.kind == "family" and not is_leaving and _holds(str(target), ("",)):
            raise self._refusal(f"{what}: {new.at} is not empty; clear it, or choose another name")
        if not os.path.lexists(source):
            return
        above = next(folder for folder in target.parents if folder.exists())
        is_relative = source.is_symlink() and not source.readlink().is_absolute()
        if is_relative and source.parent != target.parent:
            raise self._refusal(f"{what}: {old.at} is a relative link; make it an absolute one")
        if source.lstat().st_dev != above.stat().st_dev:
            raise self._refusal(f"{what}: {old.at} and {new.at} must be on one file system")

    def _was_listed(self, place: Place) -> bool:
        """There is no layout if its first write has failed, as on a full disk."""
        if self._known:
            return place.path in self._known
        return os.path.lexists(self._directory / place.at)

    def _earlier(self, path: str, new: Place) -> Place:
        """A directory from before layouts were kept has only its files to go by."""
        if path in self._known:
            return self._known[path]
        alike = _place(path, new.kind, "")
        if self._known or self.has_data(alike):
            return alike
        other = _place(path, "server" if new.kind == "family" else "family", "")
        return other if self.has_data(other) else alike

    def _refusal(self, why: str) -> StartError:
        return _refusal(self._directory, why)


def _listed(root: Spec) -> dict[str, Place]:
    return {
        path: _place(path, spec.kind, spec.log)
        for path, spec in root.workers().items()
        if spec.kind != "function"
    }


def _place(path: str, kind: Kind, log: str) -> Place:
    at = paths.log_of(path, log)
    return Place(path, kind, at.removesuffix(paths.LOG_SUFFIX) if kind == "family" else at)


def _has_data(directory: Path, place: Place) -> bool:
    """A log that has gone missing counts, as it must not come back empty."""
    own, witness, *_ = parts(directory, place)
    if place.kind == "family":
        kept = paths.LOG_SUFFIX, ".pending", tombstones.FOLDER, tombstones.FLAG
        return _holds(own, kept) or _holds(witness, (".seen",))
    try:
        with open(own, "rb") as log:
            if not log.readline().endswith(b"\n") or log.read(1):  # More than a sound header.
                return True
    except (FileNotFoundError, NotADirectoryError):
        if os.path.lexists(witness):
            return True
    return bool(PendingFile(paths.companion(own, "pending")).read())


def _holds(folder: str, suffixes: tuple[str, ...]) -> bool:
    """It stops at the first, so that a large family costs no more than a small one."""
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        return any(entry.name.endswith(suffixes) for entry in entries)
    return False


def _what_to_write(old: Place, root: Spec) -> str:
    now, cls = root.find(old.path), "Family" if old.kind == "family" else "Child"
    had = f"the {old.kind} {old.path!r} has data in {old.at}"
    cure = (
        f"write formerly={old.path!r} on the {cls} that goes on with that data, or "
        f"retired=[{old.path!r}] on the Supervisor to drop it"
    )
    if now is None:
        return f"{had}, and is no longer listed: {cure}"
    change = "has another log=" if now.kind == old.kind else f"is now a {now.kind}"
    change = "is now a family's member" if now.is_member else change
    return f"{had}, and {change}: undo that, or give the new one another name and {cure}"


def _refusal(directory: Path, why: str) -> StartError:
    return StartError(f"this spec does not fit {directory}: {why}")
