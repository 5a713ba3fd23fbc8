"""Finds what is wrong with a tree, from its supervisors' word and from its files."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from supervisor._commands import backlog
from supervisor._commands.observer import NoAnswer, Observer, is_frozen
from supervisor._core.messages import Observed
from supervisor._core.places import Place
from supervisor._core.spec import is_within, join
from supervisor._os import files
from supervisor._store import (
    armed_faults,
    cutting,
    folders,
    layout,
    losses,
    paths,
    scanning,
    tombstones,
)
from supervisor._store.index import Entry, Index
from supervisor._store.witnesses import Witnesses
from supervisor.errors import StartError

CAUSES = "not_running", "frozen", "failed", "damaged", "disk_full", "uncut", "letter", "overdue"
OVERDUE = 60.0
_PROBE = 1 << 16  # Bytes that a disk must take.


class Problem(NamedTuple):
    cause: str
    path: str  # Empty if it is the whole tree's.
    text: str
    number: int = 1  # Of the letters or casts that it stands for.


class Checkup:
    """Of a family it reads only the members that are awake, or that the index gives cause to."""

    def __init__(self, observer: Observer) -> None:
        self.problems: list[Problem] = []
        self.children: list[Observed] = []
        self.is_running = observer.launch is not None
        self._observer, self._directory, self._now = observer, observer.directory, observer.now()
        self._sleepers: dict[str, list[str] | None] = {}  # By family.
        try:
            self.layout = layout.read(self._directory)
        except StartError as error:
            self.layout = layout.Layout()
            self._add("damaged", "", str(error))
        if self.is_running:
            self._check_processes("")
        else:
            self._add("frozen" if is_frozen(observer.root) else "not_running", "", observer.why_not)
        self._running = {(seen.info.path, seen.method) for seen in self.children}
        self._check_logs()
        self._check_disks()
        self.problems.sort(key=lambda problem: (CAUSES.index(problem.cause), problem.path))

    def _add(self, cause: str, path: str, text: str, number: int = 1) -> None:
        self.problems.append(Problem(cause, path, text.partition("\n")[0], number))

    def _check_processes(self, under: str) -> None:
        try:
            children, self._sleepers[under] = self._observer.observe(under)
        except NoAnswer as error:
            self.is_running &= bool(under)
            return self._add("not_running", under, str(error))
        self.children += children
        for seen in children:
            path, kind, pid, *_ = seen.info
            if seen.failure:
                self._add("failed", path, f"{path!r} has failed: {seen.failure}")
            elif is_frozen(pid):
                self._add("frozen", path, f"{path!r} (pid {pid}) is frozen, as by SIGSTOP")
            elif pid and kind in ("supervisor", "family"):
                self._check_processes(path)

    def _check_logs(self) -> None:
        for place in self.layout.places:
            if place.path in self.layout.retired:
                continue
            if place.kind == "family":
                self._check_family(place)
            else:
                self._check_log(place.path, log := f"{self._directory}/{place.at}")
                self._check_cut(place.path, log)
        taken = {f"{self._directory}/{place.at}" for place in self.layout.places}
        added = {
            seen.log: seen.info.path
            for seen in self.children
            if seen.info.kind == "server" and not self._is_placed(seen.info.path)
        }
        for log in added.keys() | _logs_outside(taken, str(self._directory)):
            path = added.get(log) or os.path.relpath(log, self._directory)
            self._check_log(path, log, may_cast=False)
            self._check_cut(path, log)

    def _is_placed(self, path: str) -> bool:
        return any(is_within(path, place.path) for place in self.layout.places)

    def _check_family(self, family: Place) -> None:
        index, sleepers = Index(self._directory, family.at), self._sleepers.get(family.path)
        if sleepers is None and index.is_complete():  # Its supervisor cannot say.
            sleepers = [entry.name for entry in index.each() if self._is_suspect(entry)]
        if sleepers is None or not index.is_complete():  # Reading it may have shown a flaw.
            sleepers = [name for name, _ in scanning.members(index.logs, only_logged=True)]
        seen = (child.info.path.rpartition("/") for child in self.children)
        for name in {*sleepers, *(name for under, _, name in seen if under == family.path)}:
            if not tombstones.is_erased(log := index.log_of(name)):
                self._check_log(join(family.path, name), log)
        for log in cutting.uncut_members(index.logs):
            if member := scanning.member_name(log):
                self._check_cut(join(family.path, member), log)

    def _is_suspect(self, entry: Entry) -> bool:
        is_due = entry.due is not None and entry.due < self._now - OVERDUE
        return is_due or entry.has_letters or bool(entry.waits_for)

    def _check_log(self, path: str, log: str, may_cast: bool = True) -> None:
        books, damage = scanning.latest_bookkeeping(log)
        if not os.path.exists(log) and Witnesses(self._directory).has_existed(log):
            damage = f"{log} is missing"
        if damage := damage or "; ".join(loss.text for loss in losses.reported(log)):
            self._add("damaged", path, f"the log of {path!r} needs repair: {damage}")
        name = os.path.relpath(log, self._directory)
        if dead := [one for one in books.dead_letters() if self.layout.own_letter(one, name)]:
            first = backlog.spell("letter", backlog.letter(dead[0]))
            self._add("letter", path, f"{path!r} holds a dead {first}{_others(dead)}", len(dead))
        limit = self._now - OVERDUE
        late = [cast for cast in books.undelivered() if backlog.due_at(cast) < limit]
        for cast in sorted(late, key=backlog.due_at):  # One that is being run is not late.
            row = backlog.outgoing(cast, books.letters)[1]
            if (call := (row["to"], row["method"])) in self._running:
                self._running.remove(call)
                late.remove(cast)
        if late and may_cast:  # Any other log with casts is a copy, which nobody serves.
            kind, row = backlog.outgoing(min(late, key=backlog.due_at), books.letters)
            text = f"{path!r} is {self._now - row['due']:,.0f} s late with the "
            self._add("overdue", path, text + backlog.spell(kind, row) + _others(late), len(late))

    def _check_cut(self, path: str, log: str) -> None:
        if (why := cutting.why_uncut(log)) is None:
            return
        spec = self._observer.launch and self._observer.launch.spec.find(path)
        if not spec or spec.keep is not None:  # Or the mark is from before `keep` was taken away.
            self._add("uncut", path, f"the log of {path!r} could not be cut: {why}")

    def _check_disks(self) -> None:
        """A place may be a link to another disk."""
        directory, launch = self._directory, self._observer.launch
        places = (directory / place.at for place in self.layout.places)
        wanted = [at if at.is_dir() else at.resolve().parent for at in places] + [directory]
        for folder in {at.stat().st_dev: at for at in wanted if at.is_dir()}.values():
            if why := _why_no_room(folder):
                self._add("disk_full", "", f"the disk of {folder} takes no more: {why}")
        is_test = launch and launch.settings.testing
        if is_test and armed_faults.is_armed_anywhere(directory, "disk_full"):
            self._add("disk_full", "", "the disk is full, by a test's fault")


def _others(found: list[dict[str, object]]) -> str:
    return f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""


def _logs_outside(taken: set[str], folder: str, way: tuple[str, ...] = ()) -> Iterator[str]:
    """Those of added and on-demand children, which no index covers."""
    for name in folders.walk(folder, recursive=False):
        if (path := f"{folder}/{name}") in taken:
            continue
        if name.endswith(paths.LOG_SUFFIX):
            yield path
        elif folders.leads_on(path, (*way, folder)):
            yield from _logs_outside(taken, path, (*way, folder))


def _why_no_room(folder: Path) -> str:
    """Only a write meets a quota, or a disk that has turned read-only. Its file has no name."""
    try:
        with tempfile.TemporaryFile(buffering=0, prefix=".", dir=folder) as probe:
            files.write(probe.fileno(), bytes(_PROBE))
    except OSError as error:
        return error.strerror or str(error)
    return ""
