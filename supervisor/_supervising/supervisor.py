"""One supervisor's children: starts, watches, stops and restarts them as `policy` decides."""

import signal
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from operator import attrgetter
from time import monotonic

from supervisor._core import policy
from supervisor._core.policy import TICK
from supervisor._core.spec import Settings, Spec, join
from supervisor._os import system
from supervisor._os.mailbox import STOP
from supervisor._store import operator_log
from supervisor._store.statuses import Marks
from supervisor._supervising.child import Entry, Fate
from supervisor._supervising.loop import Loop
from supervisor._supervising.process import Body, Exit, Nursery, Process
from supervisor.errors import GaveUp, StartError, SupervisorError

_TRIAL_DEATHS = 10  # A first start that is killed this often is taken to be its own killer.
_DESCRIPTORS_PER_CHILD = 5


class Monitor:
    def __init__(
        self,
        path: str,
        spec: Spec,
        settings: Settings,
        nursery: Nursery,
        body_of: Callable[[Entry], Body],
        fresh: bool,
    ) -> None:
        """`fresh` is false when this supervisor takes the place of one that died."""
        system.set_descriptor_limit(1 << 20)
        self.path, self.spec, self.settings = path, spec, settings
        self.loop = Loop()
        self.marks = Marks(settings.directory)
        self.children: dict[str, Entry] = {}
        self.booting = True
        self.ending = False
        self.failure: SupervisorError | None = None  # Why it ends, if nobody asked it to.
        self._nursery, self._body_of = nursery, body_of
        self._live: dict[int, Entry] = {}  # By PID.
        self._unsettled: set[Entry] = set()  # Those with a start or a stop ahead of them.
        self._silent: set[Entry] = set()  # Those whose door has closed: the likely dead.
        self._may_have_dead = False
        self._restart_times: deque[float] = deque()
        self._order = count()
        self._next_tick = monotonic() + TICK
        self._wake_at = 0.0
        for child in spec.children:
            self.add(child, listed=True, create=fresh, trial=fresh)

    @property
    def has_ended(self) -> bool:
        return self.ending and not self._live

    def turn(self) -> bool:
        """One round of work. True if a tick has passed."""
        self._advance()
        if self.has_ended:
            return False
        caught = self.loop.turn(max(0.0, min(self._wake_at, self._next_tick) - monotonic()))
        self._may_have_dead |= signal.SIGCHLD in caught
        if self._may_have_dead:  # The signal may come a turn before its door is seen to close.
            self._reap(self._silent)
        if caught - {signal.SIGCHLD}:
            self.end()
        if monotonic() < self._next_tick:
            return False
        self._next_tick = monotonic() + TICK
        self._tick()
        return True

    def add(self, spec: Spec, *, listed: bool, create: bool, trial: bool = False) -> Entry:
        """Enter a child. It may have been stopped or deleted under an earlier supervisor."""
        path = join(self.path, spec.name)
        child = Entry(
            path,
            spec.interned(),
            self.settings.directory,
            listed=listed,
            create=create,
            order=next(self._order),
        )
        self.children[child.spec.name] = child
        child.on_trial = trial
        mark = self.marks.get(path, child.identity)
        is_new = create and not listed  # Asked for by name just now, and not brought back.
        if mark == "stopped" and not (is_new and trial):
            child.status = "stopped"
        elif mark == "deleted" and not is_new:
            self._forget(child)
        else:
            if mark == "deleted":
                self.marks.retire(path, keep_free=spec.outline(path))
            child.claims_name = is_new and (mark is not None or not spec.on_demand)
            self.start(child)
        return child

    def start(self, child: Entry) -> None:
        if child.status == "stopped":
            self.marks.set(child.path, child.identity, "wanted")
        child.status, child.due = "waiting", 0.0
        self._unsettled.add(child)

    def stop(self, child: Entry, fate: Fate) -> None:
        # Nobody keeps the spec of a temporary child added at run time, so it needs no mark.
        if fate in ("stop", "delete") and (child.listed or child.spec.restart != "temporary"):
            self.marks.set(child.path, child.identity, "stopped" if fate == "stop" else "deleted")
            child.claims_name = False
        if child.process:
            child.fate = fate
            self._unsettled.add(child)
        else:
            self._meet(child, fate)

    def end(self, failure: SupervisorError | None = None) -> None:
        if not self.ending:
            self.ending, self.failure = True, failure
            for child in self._live.values():
                self.stop(child, child.fate or "restart")

    def _advance(self) -> None:
        in_order = self.ending or self.spec.strategy != "one_for_one"
        unsettled = sorted(self._unsettled, key=attrgetter("order"))
        to_stop, to_start = policy.next_moves(unsettled, in_order)
        for child in to_stop:
            self._ask_to_stop(child)
        self._wake_at = self._next_tick
        if to_start and not self.ending:
            # One fork a turn, so that callers are answered while a thousand children start.
            child = min(to_start, key=attrgetter("due"))
            if child.due <= monotonic():
                self._fork(child)
            if len(to_start) > 1 or not child.process:
                self._wake_at = child.due
        if self.booting and not self.ending and not any(child.in_turn for child in unsettled):
            self.booting, self._wake_at = False, 0.0

    def _fork(self, child: Entry) -> None:
        child.status, child.began, child.stop_ticks = "starting", monotonic(), 0
        try:
            process = child.process = Process(child.path, self._body_of(child), self._nursery)
        except OSError as error:
            return self._on_death(child, Exit(f"no process could be made: {error}"), False, False)
        self._live[process.pid] = child
        self.loop.watch(process.door.fd, partial(self._listen, child, process))
        child.notify()

    def _listen(self, child: Entry, process: Process) -> None:
        if not process.read_reports():
            self.loop.unwatch(process.door.fd)
            self._silent.add(child)
        if process.ready and child.status == "starting":
            child.status, child.verified = "running", True
            if child.claims_name and child.spec.restart != "temporary":
                self.marks.set(child.path, child.identity, "wanted")
            child.create = child.on_trial = child.in_turn = child.claims_name = False
            child.failing_since = None
            if child.died_at is not None:
                child.downtime, child.died_at = monotonic() - child.died_at, None
            if not child.leaving:
                self._unsettled.discard(child)
            child.notify()

    def _ask_to_stop(self, child: Entry) -> None:
        process, kind = child.process, child.spec.kind
        assert process is not None
        child.status = "stopping"
        if kind != "supervisor" and not process.ready:
            process.kill("it was still starting")
        elif kind == "function":
            process.signal(signal.SIGTERM)
        elif not process.post(STOP):  # Its door is full: ask again.
            child.status = "running" if process.ready else "starting"
        process.signal(signal.SIGCONT)

    def _reap(self, children: Iterable[Entry]) -> None:
        for child in [c for c in children if c.process and c.process.has_ended()]:
            self._bury(child)

    def _bury(self, child: Entry) -> None:
        process = child.process
        assert process is not None
        self._listen(child, process)
        self.loop.unwatch(process.door.fd)
        self._silent.discard(child)
        answered = process.has_answered
        del self._live[process.pid]
        exit, child.process = process.bury(), None
        if child.fate is None:
            self._on_death(child, exit, process.ready, answered, process.pid)
        else:
            if not exit.clean:
                operator_log.note(f"{child.path} (pid {process.pid}), asked to stop: {exit.reason}")
            child.last_exit = exit
            self._meet(child, child.fate)

    def _on_death(
        self, child: Entry, exit: Exit, was_ready: bool, answered: bool, pid: int | None = None
    ) -> None:
        now = monotonic()
        child.last_exit, child.died_at = exit, child.died_at or now
        at_once = not answered and (not was_ready or now - child.began < policy.AT_ONCE)
        child.streak = child.streak + 1 if at_once else 0
        cause: policy.Cause = "finished" if exit.clean else "crashed"
        blameless = exit.killed or exit.gave_up
        if not was_ready and (not blameless or (child.on_trial and child.streak > _TRIAL_DEATHS)):
            cause, child.verified = "failed_to_start", False
            child.failing_since = child.failing_since or now
        action = self._decide(child, cause, exit, now)
        delay = policy.backoff(child.streak)
        headline, newline, detail = exit.reason.partition("\n")
        outcome = _OUTCOMES[action] + (f" in {delay:g} s" if action == "restart" and delay else "")
        others = self._bystanders(child) if action == "restart" else []
        outcome += f", with {', '.join(other.path for other in others)}" if others else ""
        what = "could not start" if cause == "failed_to_start" else "ended"
        operator_log.note(
            f"{child.path} (pid {pid}) {what}: {headline}; {outcome}{newline}{detail}"
        )
        if action == "restart":
            self._restart(child, others, now + delay)
            if cause != "failed_to_start" and child.streak > 1 and not child.on_trial:
                for held_up in self._unsettled if child.in_turn else [child]:
                    held_up.waiters.clear()  # They ask again, and so can count how long this takes.
        elif action == "give_up":
            child.status = "waiting"
            is_start = cause == "failed_to_start" and self.path and self.booting
            self.end((StartError if is_start else GaveUp)(self._budget_story(child)))
        elif cause == "failed_to_start":
            self._fail(child, now, keep=action == "fail")
        else:
            self.stop(child, "stop" if action == "leave" else "delete")

    def _decide(self, child: Entry, cause: policy.Cause, exit: Exit, now: float) -> policy.Action:
        if cause == "failed_to_start" and (child.on_trial or (exit.log_gone and not child.listed)):
            return "forget"
        times = self._restart_times
        while times and times[0] <= now - self.spec.max_seconds:
            times.popleft()
        failing_for = now - (child.failing_since or now)
        return policy.decide(
            policy.Death(child.spec.restart, cause, failing_for, len(times), self.spec.max_restarts)
        )

    def _bystanders(self, child: Entry) -> list[Entry]:
        others = policy.bystanders(self.spec.strategy, self.children.values(), child)
        return [other for other in others if other.process and not other.leaving]

    def _restart(self, child: Entry, others: list[Entry], due: float) -> None:
        self._restart_times.append(monotonic())
        self.start(child)
        child.due = due
        is_group = self.spec.strategy != "one_for_one"
        for member in child, *others:
            member.restarts += 1
            member.in_turn = is_group or (member.on_trial and member.listed)
        if is_group and not child.on_trial:
            self.booting = False  # A member that keeps dying must not keep the starter waiting.
        for other in others:
            self.stop(other, "restart" if other.spec.restart != "temporary" else "delete")

    def _fail(self, child: Entry, now: float, keep: bool) -> None:
        child.status, child.due, child.in_turn = "failed", now + policy.RETRY_FAILED, False
        self._unsettled.discard(child)
        child.notify()
        if not keep:
            self._forget(child)
        if child.on_trial and child.listed:
            self.end(StartError(f"{child.path!r} cannot start: {child.reason}"))

    def _meet(self, child: Entry, fate: Fate) -> None:
        """Carry out the fate of a child that has no process."""
        child.fate = None
        child.status = "waiting" if fate == "restart" else "stopped"
        if fate != "restart":
            child.streak, child.failing_since, child.died_at, child.in_turn = 0, None, None, False
            self._unsettled.discard(child)
        if fate in ("delete", "sleep"):
            self._forget(child)
        child.notify()

    def _forget(self, child: Entry) -> None:
        del self.children[child.spec.name]

    def _tick(self) -> None:
        if self._may_have_dead:  # A dead child's door stays open if its own fork has a copy.
            self._may_have_dead = False
            self._reap(self._live.values())
        for child in self._unsettled.union(
            map(self._live.__getitem__, self._nursery.pulses.busy())
        ):
            if child.process:
                self._check_progress(child, child.process)
        limit = min(
            self.settings.max_live or len(self._live),
            system.descriptor_limit() // _DESCRIPTORS_PER_CHILD,
        )
        if len(self._live) > limit:
            self._put_to_sleep(len(self._live) - limit)

    def _check_progress(self, child: Entry, process: Process) -> None:
        spec = child.spec
        limit = spec.timeout or self.settings.timeout
        if spec.kind == "supervisor":
            limit = policy.patience(limit)
        elif not process.ready:
            limit = policy.start_limit(limit)
        if process.count_stall() * TICK >= limit and (
            spec.kind == "supervisor" or child.status != "stopping"
        ):
            blocked = f", waiting for {process.waiting_for!r}" if process.waiting_for else ""
            process.kill(f"it made no progress for {limit:g} s{blocked}")
        if child.status == "stopping":
            child.stop_ticks += 1
            if self._is_down(process.waiting_for):
                process.kill(f"it could not stop while it waited for {process.waiting_for!r}")
            if child.stop_ticks * TICK > spec.shutdown:
                process.kill(f"it did not stop within {spec.shutdown:g} s")
        child.notify()  # Its door may have been full.

    def _is_down(self, path: str | None) -> bool:
        """Whether the path is at or under a child that cannot start before others have stopped."""
        return path is not None and any(
            f"{path}/".startswith(f"{child.path}/")
            and not child.process
            and (child.in_turn or self.ending)
            for child in self._unsettled
        )

    def _put_to_sleep(self, excess: int) -> None:
        excess -= sum(child.leaving for child in self._unsettled)
        rested = [
            (-child.process.count_rest() * TICK, child.order, child)
            for child in self._live.values()
            if child.spec.on_demand and child.process and not child.leaving
        ]
        for seconds, _, child in sorted(rested)[: max(0, excess)]:
            if -seconds >= policy.IDLE:
                self.stop(child, "sleep")

    def _budget_story(self, child: Entry) -> str:
        return (
            f"supervisor {self.path or self.spec.name!r} gave up after more than "
            f"{self.spec.max_restarts} restarts in {self.spec.max_seconds:g} s; "
            f"the last to end was {child.path!r}: {child.reason}"
        )


_OUTCOMES: dict[policy.Action, str] = {
    "restart": "restarting it",
    "leave": "leaving it stopped",
    "forget": "forgetting it",
    "fail": "marking it failed",
    "give_up": "giving up",
}
