"""The gate's work on one listed child or family, in a process that has loaded only its code."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from supervisor._core.methods import check_unscheduled
from supervisor._core.misfits import Misfit, Tally
from supervisor._core.spec import Spec
from supervisor._gate import round_trip
from supervisor._gate.calls import Calls
from supervisor._gate.one_log import Findings, OneLog
from supervisor._replaying.apart import Apart, Source, Subject, WantsOwnProcess
from supervisor._replaying.watched import Died
from supervisor._serving import snapshots
from supervisor._store import erasing
from supervisor.server import Server

_MOST_HANGS = 3  # Each takes the whole time limit, and a family may have thousands more.
_SAVING, _SAVED, _LONG = "saving", "saved", "long"


class Outcome(NamedTuple):
    misfits: Tally
    calls: Calls
    logs: int
    is_long: bool  # Its start will replay a long log, and then do nothing but answer calls.


class Worker:
    def __init__(
        self, spec: Spec, limit: float, may_save: bool, progress: Callable[[int], object]
    ) -> None:
        self._spec, self._is_family = spec, spec.kind == "family"
        self._apart: Apart = Apart(spec, limit, lambda: progress(self._apart.visited))
        if self._is_family:  # A restart loads edited code, which no `Family(...)` has seen.
            check_unscheduled(self._apart.cls, "a family's member")
        self._may_save, self._runs_hooks = may_save, snapshots.has_hooks(self._apart.cls)
        self._misfits, self._calls = Tally(), Calls()

    def examine(self, sources: Iterable[Source]) -> Outcome:
        is_long, saving, hangs = False, None, 0
        for source, news in self._apart.each(sources, self._visit):
            if isinstance(news, Findings):
                for key, misfit in news.misfits.items():
                    self._misfits.add(key, misfit)
                self._calls.add(source.path, news.calls)
                self._runs_hooks &= not any(misfit.refuses for misfit in news.misfits.values())
            elif not isinstance(news, Died):
                is_long = news == _LONG or (is_long and news == _SAVING)
                saving = source if news == _SAVING else None
            elif source == saving:  # A server does without its snapshots, and so can the gate.
                self._runs_hooks = False
            else:
                self._misfits.add(str(news), misfit_of(source.path, news))
                if (hangs := hangs + news.hung) == _MOST_HANGS:
                    cause = f"is the last that was tried, as {hangs} members have hung"
                    self._misfits.add(cause, Misfit(source.path, None, cause, "", refuses=False))
                    break
        is_long &= not self._is_family and self._apart.cls.on_start is Server.on_start
        return Outcome(self._misfits, self._calls, self._apart.visited, is_long)

    def _visit(self, subject: Subject) -> None:
        """In a fork. Only a fresh one is trusted with a new cause, or with a snapshot."""
        wants_snapshot = self._runs_hooks and snapshots.is_worth_one(_size(subject.source.log))
        if wants_snapshot and not subject.is_first:
            raise WantsOwnProcess
        log = OneLog(subject, self._apart.cls, self._is_family)
        log.examine(wants_snapshot)
        if subject.is_first:
            self._misfits |= log.misfits  # This fork's copy.
        elif log.misfits.keys() - self._misfits.keys():
            raise WantsOwnProcess
        if log.misfits or log.calls:
            subject.tell(Findings(log.misfits, log.calls))
        if log.is_long:
            subject.tell(_LONG)
        if log.place and log.server is not None:
            subject.tell(_SAVING)
            name = subject.source.path.rpartition("/")[2]
            spec = self._spec.member(name) if self._is_family else self._spec
            with suppress(Exception):
                state = subject.values.encode_exact(log.server.snapshot(), unshared=True)
                if self._restores(subject, log.server, state, log.last) and self._may_save:
                    snapshots.save_for_launch(spec, log.place, log.bookkeeping.save(), state)
                    erasing.take_back_gate_snapshot(subject.source.log, log.place[0])
                subject.tell(_SAVED)

    def _restores(self, subject: Subject, server: Server, state: str, last: int) -> bool:
        def replay() -> Server | None:
            again = OneLog(subject, self._apart.cls, self._is_family)
            again.examine(wants_place=False, until=last)
            return again.server

        class_state = self._apart.class_state
        if why := round_trip.why_lossy(subject, server, json.loads(state), class_state, replay):
            cure = "snapshot() and restore() must carry all that apply() changes"
            subject.tell(Findings({why: Misfit(subject.source.path, None, why, cure)}, []))
        return not why


def misfit_of(path: str, death: Died) -> Misfit:
    cure = "" if death.traceback else "its import, __init__ and apply() must return"
    return Misfit(path, None, f"cannot start: {death}", cure, traceback=death.traceback)


def _size(log: str) -> int:
    try:
        return os.stat(log).st_size
    except OSError:
        return 0
