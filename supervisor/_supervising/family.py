"""A family's supervisor: its children start with a call, or when the index says they are due."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import heappop, heappush
from typing import Any

from supervisor._core import context, policy
from supervisor._core.lifecycle import Event, Facts
from supervisor._core.spec import Spec
from supervisor._os.deadline import Deadline
from supervisor._store import survey
from supervisor._store.index import Entry, Index
from supervisor._store.lease import is_in_place
from supervisor._supervising.child import Child
from supervisor._supervising.supervisor import Supervisor

_WAKING_AT_ONCE = 16  # Past `max_live`: members sleep only while there are too many.
_REBUILD_SLICE = 0.03  # Of each tick, so that calls are served meanwhile.


class FamilySupervisor(Supervisor):
    default_max_live = 256

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._index = Index.of_family(self.settings.directory, self.path)
        self._alarms: list[tuple[float, str]] = []  # A heap. The index has the last word on each.
        self._rebuild: Iterator[Entry | None] | None = None
        self._next_look = Deadline(0)
        self._read_index()
        self._keep_index_complete()

    def spec_of(self, name: str) -> Spec:
        return self.spec.member(name)

    def tell(self, child: Child, event: Event, facts: Facts | None = None) -> None:
        super().tell(child, event, facts)
        if child.process is None and child.state.is_settled and event is not Event.WANTED:
            entry = self._index.get(child.spec.name)
            if entry.due is not None:
                # One that could not do what was due gets a pause.
                now = context.now()
                due = entry.due if entry.due > now else now + policy.RETRY_FAILED
                heappush(self._alarms, (due, entry.name))

    def tick(self) -> None:
        super().tick()
        if self.ending:
            return
        self._keep_index_complete()
        now, alarms = context.now(), self._alarms
        room = self.max_live() + _WAKING_AT_ONCE - len(self.live) - len(self.unsettled)
        while alarms and alarms[0][0] <= now and room > 0:
            entry = self._index.get(heappop(alarms)[1])
            if entry.due is not None and entry.due <= now:
                self._wake(entry.name)
                room -= 1

    def _wake(self, name: str) -> None:
        if (child := self.children.get(name)) is None:
            self.add(self.spec_of(name), listed=False, create=True)
        elif child.state.status == "failed":
            self.tell(child, Event.WANTED)
            if child.state.status == "failed":
                heappush(self._alarms, (context.now() + policy.RETRY_FAILED, name))

    def _read_index(self) -> None:
        entries = self._index.entries()
        self._alarms = sorted((entry.due, entry.name) for entry in entries if entry.due is not None)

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
                # A member that is awake keeps its own entry.
                child = entry and self.children.get(entry.name)
                if entry and not (child and child.process):
                    self._index.put(entry.merged(self._index.get(entry.name)))
                if slice_ends.passed():
                    self._rebuild = rebuild
                    return
            self._index.mark_complete()
            self._read_index()
