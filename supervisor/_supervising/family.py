"""A family's supervisor: its children start with a call, or when the index says they are due."""

from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from supervisor._core import policy
from supervisor._core.bookkeeping import AT_ONCE
from supervisor._core.lifecycle import Event, Facts
from supervisor._core.spec import Spec
from supervisor._os import clock
from supervisor._os.deadline import Deadline
from supervisor._store import scanning
from supervisor._store.directory import is_in_place
from supervisor._store.index import Entry, Index
from supervisor._supervising.child import Child
from supervisor._supervising.supervisor import Supervisor
from supervisor._supervising.waking import Waking
from supervisor.errors import LogGone

_WAKING_AT_ONCE = 16
_ENTRIES_A_TURN = 16  # So that no call waits for a large index to be read.
_REBUILD_SLICE = 0.03  # Of each tick, so that calls are served meanwhile.


class FamilySupervisor(Supervisor):
    default_max_live = 256

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._index = Index.of_family(self.settings.directory, self.path)
        self._waking = Waking(self._index.get)
        self._rebuild: Iterator[None] | None = None
        self._next_look = Deadline(0)
        self._unread: Iterator[Entry] | None = self._index.each()
        self._read_index()
        self._keep_index_complete()

    def spec_of(self, name: str) -> Spec:
        return self.spec.member(name)

    def kept_awake(self) -> Container[str]:
        return self._waking.probes

    def tell(self, child: Child, event: Event, facts: Facts | None = None) -> None:
        super().tell(child, event, facts)
        if event is Event.FORKED:
            self._waking.wakes(child.spec.name)
        elif event is not Event.WANTED:  # Or each caller would prolong a failed member's pause.
            self._plan_waking(child)

    def tick(self) -> None:
        super().tick()
        if self.ending:
            return
        self._keep_index_complete()
        room = max(1, _WAKING_AT_ONCE - len(self.unsettled))
        for name in self._waking.tick(clock.now(), room):
            if (child := self.children.get(name)) is None:
                child = self.add(self.spec_of(name), listed=False, create=True)
            elif child.state.status == "failed":
                self.tell(child, Event.WANTED)
            self._plan_waking(child)

    def _advance(self) -> None:
        super()._advance()
        if self._unread and not self.ending:
            self._read_index()
            self._wake_at = 0.0

    def _read_index(self) -> None:
        entries = list(islice(self._unread or (), _ENTRIES_A_TURN))
        if len(entries) < _ENTRIES_A_TURN:
            self._unread = None
        for entry in entries:
            if entry.name not in self.children:  # Any other is planned for when it goes down.
                self._waking.sleeps(entry)

    def _plan_waking(self, child: Child) -> None:
        """If the member is down, and not about to start."""
        name, state = child.spec.name, child.state
        if child.process or not state.is_settled:
            return
        # A missing log needs `repair`, after which the index is built again.
        if state.status == "stopped" or (state.last_exit and state.last_exit.error is LogGone):
            return self._waking.forget(name)
        entry, now = self._index.get(name), clock.now()
        if entry.waits_for and state.status == "failed":  # It would be of no use as a probe.
            entry = Entry(name, AT_ONCE)
        if entry.due is not None and entry.due <= now:  # It could not do that, so it gets a pause.
            entry = entry._replace(due=now + policy.RETRY_FAILED)
        self._waking.sleeps(entry)

    def _keep_index_complete(self) -> None:
        if self._rebuild is None and self._next_look.passed():
            self._next_look = Deadline(1.0)
            if not self._index.is_complete() and is_in_place(self.settings):
                self._rebuild = self._build_index()
        if (rebuild := self._rebuild) is None:
            return
        self._rebuild, slice_ends = None, Deadline(_REBUILD_SLICE)
        with suppress(OSError):  # The disk is full or the index is gone. The next look starts anew.
            for _ in rebuild:
                if slice_ends.passed():
                    self._rebuild = rebuild
                    return

    def _build_index(self) -> Iterator[None]:
        """It yields often, so that its caller may pause."""
        self._index.begin_building()
        for child in self.live.values():
            self._cover_live(child.spec.name)
        for found in scanning.index_entries(self._index.logs):
            if found and (member := self.children.get(found.name)) and member.process:
                self._cover_live(found.name)
            elif found:
                self._index.put(entry := found.merged(self._index.get(found.name)))
                self._waking.sleeps(entry)
            yield
        self._index.finish_building()

    def _cover_live(self, name: str) -> None:
        """A running member may write at any moment, and does not know that its entry was lost.

        So it gets one that covers whatever it does, until it writes an exact one itself.
        """
        self._index.put(Entry(name, AT_ONCE, has_letters=True))
