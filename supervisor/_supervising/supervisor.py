"""One supervisor: feeds its children's events to the life-cycle table, and does what it says."""

import signal
from collections import deque
from collections.abc import Callable, Container, Iterable
from functools import partial
from itertools import count
from operator import attrgetter

from supervisor._core import codec, context, lifecycle, policy
from supervisor._core.lifecycle import Action, Effect, Event, Facts, Note, Record, State
from supervisor._core.messages import Assignment, Exit, Observation, Observed, Request
from supervisor._core.policy import TICK
from supervisor._core.spec import ChildInfo, Settings, Spec, is_within, join
from supervisor._os import system
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._store import operator_log, paths
from supervisor._store.statuses import LISTED, Statuses
from supervisor._store.witnesses import Witnesses
from supervisor._supervising import sleep, watchdog
from supervisor._supervising.child import Child
from supervisor._supervising.fork import Forker
from supervisor._supervising.loop import Loop
from supervisor._supervising.process import Process
from supervisor._supervising.spares import Spares
from supervisor.errors import GaveUp, StartError, SupervisorError, UnknownChild

_GLANCE = 0.004


class Supervisor:
    default_max_live: int | None = None

    def __init__(
        self,
        path: str,
        spec: Spec,
        settings: Settings,
        forker: Forker,
        statuses: Statuses,
        fresh: bool,
    ) -> None:
        """`fresh` is false when this supervisor takes the place of one that died."""
        system.set_descriptor_limit(1 << 20)
        self.path, self.spec, self.settings, self.statuses = path, spec, settings, statuses
        self.loop = Loop()
        self.children: dict[str, Child] = {}
        self.booting = True
        self.ending = False
        self.failure: SupervisorError | None = None  # Why it ends, if nobody asked it to.
        self.shortage = ""  # Set only while waiting requests are told that no process can be had.
        self.awaited: set[Child] = set()  # Those that may have waiters.
        self._forker, self._spares = forker, Spares(forker)
        self._short_since: float | None = None  # The first of a run of failed forks.
        self._fork_at = 0.0  # The earliest time to try another.
        self.live: dict[int, Child] = {}  # By PID.
        self.unsettled: set[Child] = set()
        self._silent: set[Child] = set()  # Those whose channel has closed: the likely dead.
        self._dying: list[Child] = []  # Being killed, and watched whatever their heartbeats say.
        self._may_have_dead = False
        self._restart_times: deque[float] = deque()
        self._order = count()
        self._now = Deadline().elapsed
        self._next_tick, self._wake_at = TICK, 0.0
        for child in spec.children:
            self.add(child, listed=True, create=fresh, first_start=fresh)

    @property
    def has_ended(self) -> bool:
        return self.ending and not self.live

    def turn(self) -> bool:
        """One round of work. True if a tick has passed."""
        self._advance()
        if self.has_ended:
            return False
        caught = self.loop.turn(max(0.0, min(self._wake_at, self._next_tick) - self._now()))
        self._may_have_dead |= signal.SIGCHLD in caught
        if self._may_have_dead:  # The signal may come a turn before the channel is seen to close.
            self._reap(self._silent)
        if caught - {signal.SIGCHLD}:
            self.end()
        if self._now() < self._next_tick:
            return False
        self._next_tick = self._now() + TICK
        self.tick()
        return True

    def add(self, spec: Spec, *, listed: bool, create: bool, first_start: bool = False) -> Child:
        path, grouped = join(self.path, spec.name), self.spec.strategy != "one_for_one"
        # Worked out once, and with no `Path`: each page that a supervisor touches between two
        # forks costs a child 4 KiB.
        log = f"{self.settings.directory}/{paths.log_of(path, spec.log)}"
        state = State(spec.restart, listed, grouped, first_start=first_start, may_create=create)
        child = Child(path, spec.interned(), log, next(self._order), state)
        self.children[child.spec.name] = child
        on_record = self.statuses.get(path, child.identity)
        self._enter(child, lifecycle.admit(state, on_record, spec.on_demand))
        if on_record == "gone" and child.state.status != "gone":
            self.statuses.forget_descendants(path, keep_free=spec.outline(path))
        return child

    def tell(self, child: Child, event: Event, facts: Facts | None = None) -> None:
        """Every change in a child's life goes through here."""
        state, effects = lifecycle.step(child.state, event, facts or Facts(self._now()))
        self._enter(child, state)
        for effect in effects:
            self._carry_out(child, effect)
        child.notify()

    def end(self, failure: SupervisorError | None = None) -> None:
        if not self.ending:
            self.ending, self.failure = True, failure
            self._spares.close()
            for child in self.live.values():
                self.tell(child, Event.SHUTDOWN)

    def spec_of(self, name: str) -> Spec | None:
        """That of a child which a request may start without bringing one."""
        return None

    def holds_back(self, request: Request, take_up: Callable[[], None]) -> bool:
        """Whether a request has to wait. If so, `take_up` is called when it need no longer."""
        return False

    def erase(self, name: str, pipe: Mailbox, answer: Callable[[object], None]) -> None:
        raise UnknownChild(f"{self.path!r} is no family, so it has no member to erase")

    def observe(self, name: str) -> Observation:
        """One child, or with no name, all."""
        now, since = self._now(), self._short_since
        is_short = since is not None and now - since >= policy.patience(self.settings.timeout)
        if not name:
            children = [child.observe(now, is_short) for child in self.children.values()]
            return Observation(children, self.sleepers_to_check())
        if child := self.children.get(name):
            return Observation([child.observe(now, is_short)])
        path, member = join(self.path, name), self.spec_of(name)
        if member and self.statuses.get(path, LISTED) == "stopped":  # By a predecessor.
            info = ChildInfo(path, "server", None, "stopped", 0, None, None)
            log = f"{self.settings.directory}/{paths.log_of(path, '')}"
            return Observation([Observed(info, log)])
        return Observation([])

    def sleepers_to_check(self) -> list[str] | None:
        """The sleeping members that may have letters or overdue work. None if it cannot say."""
        return None

    def kept_awake(self) -> Container[str]:
        """The names of idle children that keep their processes, even past `max_live`."""
        return ()

    def max_live(self) -> int:
        limit = self.settings.max_live or self.default_max_live or len(self.live)
        return min(limit, sleep.capacity())

    def make_room(self, keep: int | None = None) -> None:
        """Put idle children to sleep now, until this many are left. By default, one fewer."""
        keep = len(self.live) - 1 if keep is None else keep
        for child in sleep.to_put_to_sleep(self.live.values(), keep, at_once=True):
            self.tell(child, Event.SLEEP)
            self._wake_at = 0.0

    def _enter(self, child: Child, state: State) -> None:
        child.state = state
        if state.is_settled:
            self.unsettled.discard(child)
        else:
            self.unsettled.add(child)
        if state.status == "gone" and self.children.get(child.spec.name) is child:
            del self.children[child.spec.name]

    def _carry_out(self, child: Child, effect: Effect) -> None:
        match effect:
            case Note(text):
                operator_log.note(f"{child.path} (pid {child.pid}) {text}")
            case Record(status):
                self.statuses.set(child.path, child.identity, status)
            case Action.ASK_TO_STOP:
                self._ask_to_stop(child)
            case Action.COUNT_RESTART:
                self._restart_times.append(self._now())
            case Action.RESTART_SIBLINGS:
                # A member that keeps dying must not keep the tree's starter waiting.
                self.booting &= child.state.first_start
                for other in policy.bystanders(self.spec.strategy, self.children.values(), child):
                    self.tell(other, Event.SIBLING_DIED)
            case Action.DROP_WAITERS:
                for held_up in self.unsettled if child.state.in_turn else [child]:
                    held_up.waiters.clear()
            case Action.FAIL_BOOT:
                state = child.state
                self.end(state.start_error(f"{child.path!r} cannot start: {state.reason}"))
            case Action.GIVE_UP:
                self._give_up(child)

    def _give_up(self, last: Child) -> None:
        # To its parent, a nested supervisor whose children never came up has failed to start.
        never_up = self.path and self.booting and last.state.failing_since is not None
        story = (
            f"supervisor {self.path or self.spec.name!r} gave up after more than "
            f"{self.spec.max_restarts} restarts in {self.spec.max_seconds:g} s; "
            f"the last to end was {last.path!r}: {last.state.reason}"
        )
        self.end(StartError(story) if never_up else GaveUp(story))

    def _advance(self) -> None:
        in_order = self.ending or self.spec.strategy != "one_for_one"
        unsettled = sorted(self.unsettled, key=attrgetter("order"))
        to_stop, to_start = lifecycle.next_moves(unsettled, in_order)
        for child in to_stop:
            self.tell(child, Event.TURN_TO_STOP)
        self._wake_at = self._next_tick
        if to_start and not self.ending:
            # One fork a turn, so that callers are answered while a thousand children start.
            child = min(to_start, key=attrgetter("state.due"))
            if (due := max(child.state.due, self._fork_at)) <= self._now():
                self._start(child)
            if len(to_start) > 1 or not child.process or self._has_stepped_aside(child):
                self._wake_at = due
        else:
            self._short_since = None
            self._spares.refill(len(self.live))
            if self._spares.wants_refill_soon:
                self._wake_at = self._now() + _GLANCE
        if self.booting and not self.ending and not any(c.state.in_turn for c in unsettled):
            self.booting, self._wake_at = False, 0.0

    def _has_stepped_aside(self, child: Child) -> bool:
        return self.booting and not child.state.in_turn

    def _start(self, child: Child) -> None:
        state = child.state
        # A listed server that never had a log is one that a deploy has added.
        is_new = state.listed and not state.verified and child.spec.kind == "server"
        is_new = is_new and not Witnesses(self.settings.directory).has_existed(child.log)
        assignment = codec.dumps(
            Assignment(
                child.path, child.spec, child.log, state.may_create or is_new, state.verified
            )
        )
        try:
            process = child.process = self._spares.take(len(self.live), state.died_at is not None)
        except OSError as error:
            return self._wait_for_room(child, f"no process could be made: {error}")
        self._short_since = None
        child.pid, self.live[process.pid] = process.pid, child
        listen = partial(self.loop.watch, process.channel.fd, partial(self._listen, child, process))
        self.loop.send(process.channel, assignment, then=listen)
        self.tell(child, Event.FORKED)
        if self.booting and context.launch and child.path in context.launch.long_logs:
            self.tell(child, Event.STEP_ASIDE)
        if child.spec.on_demand:
            self.make_room(sleep.capacity())

    def _wait_for_room(self, child: Child, reason: str) -> None:
        """A limit of the system is no fault of the child's, so it keeps its place in the queue."""
        now = self._now()
        if self._short_since is None:
            self._short_since = now
            operator_log.note(f"{child.path} has to wait: {reason}")
        self._fork_at = now + TICK
        self.make_room()
        if now - self._short_since >= policy.patience(self.settings.timeout):
            self._turn_callers_away(reason)

    def _turn_callers_away(self, reason: str) -> None:
        """The shortage lasts. Children that have run before go on waiting, without callers."""
        self.shortage = reason
        for child in sorted(self.unsettled, key=attrgetter("order")):
            if child.state.status != "waiting" or self.ending:
                continue
            if child.state.first_start:  # Its starter is told that it failed, so it must not come.
                child.pid = None
                self.tell(child, Event.FORKED)
                self._tell_exit(child, Exit(reason), False)
            child.notify()
            if child.spec.on_demand:  # Its next call wakes it.
                self.tell(child, Event.SLEEP)
        self.shortage = ""
        self.booting &= self.ending  # Or a program that joins would wait for ever.

    def _listen(self, child: Child, process: Process) -> None:
        if not process.read_reports():
            self.loop.unwatch(process.channel.fd)
            self._silent.add(child)
        if process.ready and child.state.status == "starting":
            self.tell(child, Event.READY)

    def _ask_to_stop(self, child: Child) -> None:
        process, kind = child.process, child.spec.kind
        assert process is not None
        child.since_stop, process.stop_by = Deadline(), Deadline(policy.stop_limit(child.spec))
        if not child.spec.supervises and not process.ready:
            process.kill("it was still starting")
        elif kind == "function":
            process.signal(signal.SIGTERM)
        else:
            process.post_stop()
        process.signal(signal.SIGCONT)

    def _reap(self, children: Iterable[Child]) -> None:
        for child in list(children):
            if (process := child.process) and process.has_ended():
                self._listen(child, process)
                self.loop.unwatch(process.channel.fd)
                self._silent.discard(child)
                del self.live[process.pid]
                self._fork_at = 0.0
                watchdog.note_stack(child, process)
                watchdog.note_death(child, process, self.settings)
                answered, child.process = process.heartbeat.has_answered, None
                self._tell_exit(child, process.reap(), answered)

    def _tell_exit(self, child: Child, exit: Exit, answered: bool) -> None:
        now, times, budget = self._now(), self._restart_times, self.spec.max_restarts
        while times and times[0] <= now - self.spec.max_seconds:
            times.popleft()
        over_budget = budget is not None and len(times) >= budget
        facts = Facts(now, exit, answered, over_budget, in_snapshot=bool(child.died_in))
        self.tell(child, Event.EXITED, facts)

    def tick(self) -> None:
        if self._may_have_dead:  # A dead child's channel stays open if its own fork has a copy.
            self._may_have_dead = False
            self._reap(self.live.values())
            self._spares.reap()
        busy = (self.live[pid] for pid in self._forker.heartbeats.busy())
        watched, self._dying = self.unsettled.union(busy, self._dying), []
        for child in watched:
            if process := child.process:
                watchdog.check(child, process, self.settings, self._is_down)
                if process.is_being_killed:
                    self._dying.append(child)
        for child in self.awaited:
            child.drop_abandoned()
            child.notify()  # Its channel may have been full.
        self.awaited -= {child for child in self.awaited if not child.waiters}
        for child in sleep.to_put_to_sleep(self.live.values(), self.max_live(), self.kept_awake()):
            self.tell(child, Event.SLEEP)

    def _is_down(self, path: str) -> bool:
        """Whether the path is at or under a child that cannot start before others have stopped."""
        return any(
            is_within(path, child.path)
            and not child.process
            and (child.state.in_turn or self.ending)
            for child in self.unsettled
        )
