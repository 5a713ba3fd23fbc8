"""A family's supervisor: its children start with a call, or when the index says they are due."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import heappop, heappush
from typing import Any

from supervisor._core import context, policy
from supervisor._core.ledger import AT_ONCE
from supervisor._core.lifecycle import Event, Facts
from supervisor._core.spec import Spec
from supervisor._os.deadline import Deadline
from supervisor._store import survey
from supervisor._store.index import Entry, Index
from supervisor._store.lease import is_in_place
from supervisor._supervising.child import Child
from supervisor._supervising.supervisor import Supervisor
from supervisor.errors import LogGone

_WAKING_AT_ONCE = 16
_REBUILD_SLICE = 0.03  # Of each tick, so that calls are served meanwhile.


class FamilySupervisor(Supervisor):
    default_max_live = 256

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._index = Index.of_family(self.settings.directory, self.path)
        self._alarms: list[tuple[float, str]] = []  # A heap. The index has the last word on each.
        self._set: set[tuple[float, str]] = set()
        self._rebuild: Iterator[Entry | None] | None = None
        self._next_look = Deadline(0)
        self._read_index()
        self._keep_index_complete()

    def spec_of(self, name: str) -> Spec:
        return self.spec.member(name)

    def tell(self, child: Child, event: Event, facts: Facts | None = None) -> None:
        super().tell(child, event, facts)
        if child.process is None and child.state.is_settled and event is not Event.WANTED:
            entry, exit = self._index.get(child.spec.name), child.state.last_exit
            # A missing log needs `repair`, after which the index is read again.
            if entry.due is not None and not (exit and exit.error is LogGone):
                now = context.now()  # One that could not do what was due gets a pause.
                self._set_alarm(
                    entry.due if entry.due > now else now + policy.RETRY_FAILED, entry.name
                )

    def tick(self) -> None:
        super().tick()
        if self.ending:
            return
        self._keep_index_complete()
        now, alarms = context.now(), self._alarms
        room = max(1, _WAKING_AT_ONCE - len(self.unsettled))
        while alarms and alarms[0][0] <= now and room > 0:
            self._set.discard(alarm := heappop(alarms))
            entry = self._index.get(alarm[1])
            if entry.due is not None and entry.due <= now:
                self._wake(entry.name)
                room -= 1

    def _wake(self, name: str) -> None:
        if (child := self.children.get(name)) is None:
            self.add(self.spec_of(name), listed=False, create=True)
        elif child.state.status == "failed":
            self.tell(child, Event.WANTED)
            if child.state.status == "failed":
                self._set_alarm(context.now() + policy.RETRY_FAILED, name)

    def _set_alarm(self, due: float, name: str) -> None:
        if (due, name) not in self._set:
            self._set.add((due, name))
            heappush(self._alarms, (due, name))

    def _read_index(self) -> None:
        for entry in self._index.entries():
            if entry.due is not None:
                self._set_alarm(entry.due, entry.name)

    def _keep_index_complete(self) -> None:
        if self._rebuild is None and self._next_look.passed():
            self._next_look = Deadline(1.0)
            if not self._index.is_complete() and is_in_place(self.settings):
                self._rebuild = survey.index_entries(self._index.logs)
        if (rebuild := self._rebuild) is None:
            return
        self._rebuild, slice_ends = None, Deadline(_REBUILD_SLICE)
        with suppress(OSError):  # On a full disk, the next look starts again.
            for entry in rebuild:
                if entry:
                    self._index.put(entry.merged(self._index.get(entry.name)))
                if slice_ends.passed():
                    self._rebuild = rebuild
                    return
            for child in self.live.values():  # It takes its old entry to be there still.
                self._index.put(Entry(child.spec.name, AT_ONCE, has_letters=True))
            self._index.mark_complete()
            self._read_index()
