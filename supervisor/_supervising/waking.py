"""Which of a family's sleeping members to wake, and when. The family does the I/O."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush

from supervisor._core import policy
from supervisor._core.bookkeeping import AT_ONCE
from supervisor._store.index import Entry

MOST_PROBES = 4
TURN = round(2 / policy.TICK)  # In ticks: how long a probe serves while other targets have none.


class Alarms:
    """At most one time for each name."""

    def __init__(self) -> None:
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # It also holds times that were replaced.

    def set(self, name: str, due: float) -> None:
        self._due[name] = due
        heappush(self._heap, (due, name))
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = [(due, name) for name, due in self._due.items()]
            heapify(self._heap)

    def cancel(self, name: str) -> None:
        self._due.pop(name, None)

    def due_by(self, time: float) -> list[str]:
        """It visits only that part of the heap, however many are due later."""
        names, places = [], [0]
        while places:
            if (at := places.pop()) < len(self._heap) and self._heap[at][0] <= time:
                due, name = self._heap[at]
                if self._due.get(name) == due:
                    names.append(name)
                places += 2 * at + 1, 2 * at + 2
        return names

    def pop(self, now: float) -> str | None:
        """The name that has been due longest."""
        while self._heap and self._heap[0][0] <= now:
            due, name = heappop(self._heap)
            if self._due.get(name) == due:
                del self._due[name]
                return name
        return None


class _Probe:
    def __init__(self, name: str) -> None:
        self.name = name
        self.ticks = 0
        self.doubts = 0  # The ticks in a row in which its entry did not name the target.


class Waking:
    """A member is woken when its entry is due, or when a target that it waits for is back.

    Only a delivery shows that a target is back. So of the members that wait for it, one is kept
    awake as its probe and goes on trying. The others sleep until the probe has got through.
    """

    def __init__(self, entry_of: Callable[[str], Entry]) -> None:
        self._entry_of = entry_of
        self._alarms = Alarms()
        self._targets: dict[str, tuple[str, ...]] = {}  # By sleeping member.
        self._waiting: dict[str, dict[str, None]] = {}  # The reverse, longest waiting first.
        self._probes: dict[str, _Probe] = {}  # By target.

    @property
    def probes(self) -> set[str]:
        """The members that must not be put to sleep."""
        return {probe.name for probe in self._probes.values()}

    def behind(self, time: float) -> set[str]:
        """The sleeping members that are due by then, or wait for a target."""
        return {*self._alarms.due_by(time), *self._targets}

    def sleeps(self, entry: Entry) -> None:
        """A member has no process, and this entry."""
        self.forget(entry.name)
        if entry.due is not None:
            self._alarms.set(entry.name, entry.due)
        if entry.waits_for:
            self._targets[entry.name] = entry.waits_for
        for target in entry.waits_for:
            self._waiting.setdefault(target, {})[entry.name] = None

    def wakes(self, name: str) -> None:
        """A member is starting, and then sees to its own work."""
        self._alarms.cancel(name)
        for target in self._targets.pop(name, ()):
            self._waiting[target].pop(name)
            if not self._waiting[target]:
                del self._waiting[target]

    def forget(self, name: str) -> None:
        """Neither wake this member, nor rely on it."""
        self.wakes(name)
        self._probes = {target: p for target, p in self._probes.items() if p.name != name}

    def tick(self, now: float, room: int) -> list[str]:
        """The members to wake now: new probes, and up to `room` of those that are due."""
        self._review_probes(now)
        names = self._new_probes()
        while room > 0 and (name := self._alarms.pop(now)) is not None:
            self.wakes(name)
            names.append(name)
            room -= 1
        return names

    def _review_probes(self, now: float) -> None:
        for target, probe in list(self._probes.items()):
            entry = self._entry_of(probe.name)
            probe.ticks += 1
            probe.doubts = 0 if target in entry.waits_for else probe.doubts + 1
            # An entry that is due may name no target only because its member has yet to try.
            is_due = entry.due is not None and entry.due <= now
            if probe.doubts >= (TURN if is_due else 1):
                del self._probes[target]
                for name in list(self._waiting.get(target, ())):
                    self.sleeps(Entry(name, AT_ONCE))
            elif probe.ticks >= TURN and not probe.doubts and self._lacks_probes():
                del self._probes[target]
                if target in self._waiting:  # It goes to the back of the queue.
                    self._waiting[target] = self._waiting.pop(target)

    def _lacks_probes(self) -> bool:
        return len(self._probes) >= MOST_PROBES and self._next_target() is not None

    def _new_probes(self) -> list[str]:
        names = []
        while len(self._probes) < MOST_PROBES and (target := self._next_target()) is not None:
            names.append(name := next(iter(self._waiting[target])))
            self.wakes(name)
            self._probes[target] = _Probe(name)
        return names

    def _next_target(self) -> str | None:
        return next((target for target in self._waiting if target not in self._probes), None)
