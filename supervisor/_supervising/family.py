"""A family's supervisor: its children start with a call, or when the index says they are due."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from supervisor._core import messages, policy
from supervisor._core.bookkeeping import AT_ONCE
from supervisor._core.lifecycle import Event, Facts
from supervisor._core.spec import Spec
from supervisor._os import clock, files, system
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._store import locks, paths, scanning
from supervisor._store.directory import is_in_place
from supervisor._store.index import Entry, Index
from supervisor._store.log import disk_error
from supervisor._store.tombstones import Tombstones
from supervisor._supervising.child import Child
from supervisor._supervising.supervisor import Supervisor
from supervisor._supervising.waking import Waking
from supervisor.errors import Erased, LogGone

if TYPE_CHECKING:
    from supervisor._store.erasing import Eraser
    from supervisor._supervising.erasure import Erasure

_WAKING_AT_ONCE = 16
_ENTRIES_A_TURN = 16  # So that no call waits for a large index to be read.
_REBUILD_SLICE = 0.03  # Of each tick, so that calls are served meanwhile.
_SWEEP_AGAIN = 5.0
# These never start a member, so they need not wait for its erasure.
_HARMLESS = (
    messages.Nudge, messages.Describe, messages.SleepChild, messages.EraseChild,
    messages.Observe, messages.AskForStack, messages.ForceStack,
)  # fmt: skip


class FamilySupervisor(Supervisor):
    default_max_live = 256

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._index = Index.of_family(self.settings.directory, self.path)
        self._waking = Waking(self._index.get)
        self._troubled: set[str] = set()  # Those that went down with letters, or without a log.
        self._rebuild: Iterator[None] | None = None
        self._next_look = Deadline(0)
        self._tombstones = Tombstones(self._index.logs)
        self._erasures: dict[str, Erasure] = {}
        self._next_sweep = Deadline(0)
        self._finish_erasures()
        self._unread: Iterator[Entry] | None = self._index.each()
        self._read_index()
        self._keep_index_complete()

    def spec_of(self, name: str) -> Spec:
        return self.spec.member(name)

    def add(self, spec: Spec, *, listed: bool, create: bool, first_start: bool = False) -> Child:
        if self._is_erased(spec.name):
            try:
                if self._tombstones.may_have_new():  # Nobody may hear of one that is not on disk.
                    files.sync_folder(self._tombstones.folder)
            except OSError as error:
                raise disk_error(f"cannot sync {self._tombstones.folder}", error, False) from None
            # Without the name, as errors end up in the operator's log.
            raise Erased(f"this member of {self.path!r} was erased")
        return super().add(spec, listed=listed, create=create, first_start=first_start)

    def holds_back(self, request: messages.Request, take_up: Callable[[], None]) -> bool:
        erasure = self._erasures.get(request.name)
        if erasure is None or not erasure.holds_callers or isinstance(request, _HARMLESS):
            return False
        if sum(len(own.held) for own in self._erasures.values()) > system.descriptor_limit() // 10:
            raise NoDescriptor("too many callers wait at the supervisor")
        erasure.held.append(take_up)
        return True

    def erase(self, name: str, pipe: Mailbox, answer: Callable[[object], None]) -> None:
        from supervisor._supervising.erasure import Erasure  # Or each member would inherit it.

        if name not in self._erasures:
            self._erasures[name] = Erasure(self, self.spec_of(name), self._eraser())
        self._erasures[name].askers[pipe] = answer

    def sleepers_to_check(self) -> list[str] | None:
        if self._unread or self._rebuild or not self._index.is_complete():
            return None
        # One that was due when it went down has had its alarm put off.
        behind = self._waking.behind(clock.now() + policy.RETRY_FAILED)
        return list(behind.union(self._troubled, self._erasures))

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
        self._finish_erasures()
        self._keep_index_complete()
        room = max(1, _WAKING_AT_ONCE - len(self.unsettled))
        for name in self._waking.tick(clock.now(), room):
            erasure = self._erasures.get(name)
            if self._is_erased(name) or (erasure and erasure.keeps_asleep):
                self._waking.forget(name)
                continue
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
        for name, erasure in [] if self.ending else list(self._erasures.items()):
            if (pause := erasure.turn()) is None:
                self._end_erasure(name)
            self._wake_at = min(self._wake_at, self._now() + (pause or 0))

    def _end_erasure(self, name: str) -> None:
        erasure, child = self._erasures.pop(name), self.children.get(name)
        if self._is_erased(name):
            self.children.pop(name, None)  # If it was stopped, it is still there.
            self._waking.forget(name)
            self._troubled.discard(name)
        elif child is None:
            self._sleeps(self._index.get(name))
        erasure.let_callers_in()

    def _finish_erasures(self) -> None:
        """Those that were decided, and then cut short."""
        if not self._next_sweep.passed():
            return
        self._next_sweep = Deadline(_SWEEP_AGAIN)
        if self._tombstones.may_have_new() and is_in_place(self.settings):
            with suppress(OSError), locks.try_folder(self._tombstones.folder) as is_locked:
                if is_locked:
                    self._eraser().finish()

    def _eraser(self) -> "Eraser":
        from supervisor._store.erasing import Eraser

        folder = paths.log_of(self.path, "").removesuffix(paths.LOG_SUFFIX)
        return Eraser(self.settings.directory, folder, self.statuses.folder_of(self.path))

    def _is_erased(self, name: str) -> bool:
        return self._tombstones.may_have_any() and self._tombstones.has(paths.file_name(name))

    def _read_index(self) -> None:
        entries = list(islice(self._unread or (), _ENTRIES_A_TURN))
        if len(entries) < _ENTRIES_A_TURN:
            self._unread = None
        for entry in entries:
            if entry.name not in self.children:  # Any other is planned for when it goes down.
                self._sleeps(entry)

    def _sleeps(self, entry: Entry) -> None:
        self._waking.sleeps(entry)
        (self._troubled.add if entry.has_letters else self._troubled.discard)(entry.name)

    def _plan_waking(self, child: Child) -> None:
        """If the member is down, and not about to start."""
        name, state = child.spec.name, child.state
        if child.process or not state.is_settled:
            return
        # A missing log needs `repair`, after which the index is built again.
        if state.status == "stopped" or (state.last_exit and state.last_exit.error is LogGone):
            self._troubled.add(name)
            return self._waking.forget(name)
        entry, now = self._index.get(name), clock.now()
        if entry.waits_for and state.status == "failed":  # It would be of no use as a probe.
            entry = Entry(name, AT_ONCE, entry.has_letters)
        if entry.due is not None and entry.due <= now:  # It could not do that, so it gets a pause.
            entry = entry._replace(due=now + policy.RETRY_FAILED)
        self._sleeps(entry)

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
            elif found and not self._is_erased(found.name):  # It may be, since its log was read.
                self._index.put(entry := found.merged(self._index.get(found.name)))
                self._sleeps(entry)
            yield
        self._index.finish_building()

    def _cover_live(self, name: str) -> None:
        """A running member may write at any moment, and does not know that its entry was lost.

        So it gets one that covers whatever it does, until it writes an exact one itself.
        """
        self._index.put(Entry(name, AT_ONCE, has_letters=True))
