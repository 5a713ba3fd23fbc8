"""A child's life as one table: (state, event) -> (state, effects). Its supervisor does the I/O."""

from collections.abc import Callable, Sequence
from enum import Enum, IntEnum, auto
from typing import NamedTuple, Protocol, TypeVar

from supervisor._core import policy
from supervisor._core.messages import Exit
from supervisor._core.spec import Restart, Status
from supervisor.errors import GaveUp, LogDamaged, LogGone, StartError, StartOnDamagedLog


class State(NamedTuple):
    restart: Restart = "permanent"
    listed: bool = True
    grouped: bool = False  # Its supervisor restarts siblings together.
    status: Status = "waiting"
    then: Status | None = None  # It is to be stopped, and to have this status afterwards.
    first_start: bool = False  # A failure is final, and is raised to whoever started it.
    may_create: bool = False  # Its log. Never so in a restart.
    claims_name: bool = False  # Once it is ready, the name is on record as its own.
    in_turn: bool = False  # It starts only after its elders: in a boot, or a group's restart.
    verified: bool = False  # Its last process read the log and found it sound.
    due: float = 0.0  # The earliest time for its next start.
    forked_at: float = 0.0
    streak: int = 0  # Quick deaths in a row.
    failing_since: float | None = None  # The first of a run of failed starts.
    died_at: float | None = None
    restarts: int = 0
    downtime: float | None = None
    last_exit: Exit | None = None

    @property
    def is_settled(self) -> bool:
        """Whether it has neither a start nor a stop ahead of it."""
        return self.then is None and self.status not in ("waiting", "starting")

    @property
    def reason(self) -> str:
        return self.last_exit.reason if self.last_exit else "it has not run"

    @property
    def start_error(self) -> type[StartError]:
        """What its failure to start is raised as. A nested supervisor passes its child's on."""
        cause = self.last_exit.error if self.last_exit else None
        return StartOnDamagedLog if cause in (LogDamaged, StartOnDamagedLog) else StartError


class Event(IntEnum):
    START = auto()  # `restart_child`
    TERMINATE = auto()
    DELETE = auto()
    SLEEP = auto()
    WANTED = auto()  # A request waits for it.
    SIBLING_DIED = auto()  # One that it restarts together with.
    SHUTDOWN = auto()  # Its supervisor ends.
    FORKED = auto()
    STEP_ASIDE = auto()  # Its younger siblings need not wait for it.
    READY = auto()
    TURN_TO_STOP = auto()
    EXITED = auto()


class Facts(NamedTuple):
    """What comes with an event. All but the time are about an exit."""

    now: float
    exit: Exit = Exit("")
    answered: bool = False  # The process answered a call.
    over_budget: bool = False  # One more restart would be too many.
    in_snapshot: bool = False  # It was saving or restoring one, which it can do without.


class Action(Enum):
    ASK_TO_STOP = auto()
    COUNT_RESTART = auto()
    RESTART_SIBLINGS = auto()
    DROP_WAITERS = auto()  # They ask again, and so can count how long this takes.
    FAIL_BOOT = auto()
    GIVE_UP = auto()


class Record(NamedTuple):
    """Keep this status where the supervisor's successor finds it."""

    status: Status


class Note(NamedTuple):
    """For the operator's log."""

    text: str


Effect = Action | Record | Note
Step = tuple[State, list[Effect]]


def step(state: State, event: Event, facts: Facts) -> Step:
    """An event that the table does not list for a status changes nothing."""
    transition = TABLE[state.status].get(event)
    return transition(state, facts) if transition else (state, [])


def admit(state: State, on_record: Status | None, on_demand: bool) -> State:
    """The first state of a child that may have been stopped or deleted under another supervisor."""
    is_new = state.may_create and not state.listed  # Asked for just now, and not brought back.
    if on_record == "stopped" and not (is_new and state.first_start):
        return state._replace(status="stopped")
    if on_record == "gone" and not is_new:
        return state._replace(status="gone")
    # On-demand children may be countless, so theirs are the only names that go unrecorded.
    claims = is_new and (on_record is not None or not on_demand) and state.restart != "temporary"
    return state._replace(claims_name=claims, in_turn=state.listed)


def _start(state: State, _: Facts) -> Step:
    effects: list[Effect] = [Record("running")] if state.status == "stopped" else []
    return state._replace(status="waiting", due=0.0), effects


def _hurry(state: State, _: Facts) -> Step:
    """After a kill from outside nothing is wrong, so a caller ends the back-off."""
    was_killed = state.verified and state.last_exit and state.last_exit.killed
    return state._replace(due=0.0) if was_killed else state, []


def _try_again(state: State, facts: Facts) -> Step:
    return _start(state, facts) if state.due <= facts.now else (state, [])


def _forked(state: State, facts: Facts) -> Step:
    return state._replace(status="starting", forked_at=facts.now), []


def _step_aside(state: State, _: Facts) -> Step:
    return state._replace(in_turn=False), []


def _ready(state: State, facts: Facts) -> Step:
    downtime = state.downtime if state.died_at is None else facts.now - state.died_at
    running = state._replace(
        status="running",
        first_start=False,
        may_create=False,
        claims_name=False,
        in_turn=False,
        verified=True,
        failing_since=None,
        died_at=None,
        downtime=downtime,
    )
    return running, [Record("running")] if state.claims_name else []


def _terminate(state: State, facts: Facts) -> Step:
    return _retire(state, "gone" if state.restart == "temporary" else "stopped")


def _delete(state: State, _: Facts) -> Step:
    return _retire(state, "gone")


def _sleep(state: State, _: Facts) -> Step:
    return _stop(state, "gone"), []


def _shut_down(state: State, _: Facts) -> Step:
    return _stop(state, state.then or "waiting"), []


def _join_restart(state: State, _: Facts) -> Step:
    if state.then is not None:
        return state, []
    if state.restart == "temporary":
        return _retire(state, "gone")
    state = state._replace(restarts=state.restarts + 1, in_turn=True)
    return _stop(state, "waiting"), [Note("restarts with its sibling")]


def _ask_to_stop(state: State, _: Facts) -> Step:
    return state._replace(status="stopping"), [Action.ASK_TO_STOP]


def _exited(state: State, facts: Facts) -> Step:
    exit = facts.exit
    state = state._replace(last_exit=exit)
    if state.then is not None:
        notes: list[Effect] = [] if exit.clean else [Note(f"was asked to stop: {exit.reason}")]
        return _settle(state, state.then), notes
    was_ready = state.status == "running"
    at_once = not facts.answered and (not was_ready or facts.now - state.forked_at < policy.AT_ONCE)
    state = state._replace(
        status="waiting",
        streak=state.streak + 1 if at_once else 0,
        died_at=facts.now if state.died_at is None else state.died_at,
    )
    blameless = exit.killed or exit.error is GaveUp or facts.in_snapshot
    kills_itself = state.first_start and state.streak > policy.FIRST_START_KILLS
    if was_ready or (blameless and not kills_itself):
        what, (state, effects, outcome) = "ended", _after_death(state, facts)
    else:
        what, (state, effects, outcome) = "could not start", _after_failed_start(state, facts)
    headline, newline, detail = exit.reason.partition("\n")
    return state, [Note(f"{what}: {headline}; {outcome}{newline}{detail}"), *effects]


_Verdict = tuple[State, list[Effect], str]


def _after_death(state: State, facts: Facts) -> _Verdict:
    if state.restart == "temporary":
        return *_retire(state, "gone"), "forgetting it"
    if state.restart == "transient" and facts.exit.clean:
        return *_retire(state, "stopped"), "leaving it stopped"
    state, effects, outcome = _restart(state, facts)
    keeps_dying = state.streak > 1 and not state.first_start and not facts.over_budget
    return state, [*effects, Action.DROP_WAITERS] if keeps_dying else effects, outcome


def _after_failed_start(state: State, facts: Facts) -> _Verdict:
    since = facts.now if state.failing_since is None else state.failing_since
    state = state._replace(verified=False, failing_since=since)
    has_no_log = facts.exit.error is LogGone and not state.listed
    failed = state._replace(status="failed", in_turn=False, due=facts.now + policy.RETRY_FAILED)
    if state.first_start and state.listed:  # Not gone, or a cast to it would be a dead letter.
        return failed, [Action.FAIL_BOOT], "so its supervisor cannot start"
    if state.first_start or has_no_log or state.restart == "temporary":
        return state._replace(status="gone", in_turn=False), [], "forgetting it"
    if facts.now - since >= policy.KEEP_TRYING:
        return failed, [], "marking it failed"
    return _restart(state, facts)


def _restart(state: State, facts: Facts) -> _Verdict:
    if facts.over_budget:
        return state, [Action.GIVE_UP], "giving up"
    delay = policy.backoff(state.streak)
    state = state._replace(
        due=facts.now + delay,
        restarts=state.restarts + 1,
        in_turn=state.grouped or (state.first_start and state.listed),
    )
    effects: list[Effect] = [Action.COUNT_RESTART]
    effects += [Action.RESTART_SIBLINGS] if state.grouped else []
    return state, effects, "restarting it" + (f" in {delay:g} s" if delay else "")


def _retire(state: State, status: Status) -> Step:
    """Stop it for good. Nobody keeps the spec of a temporary added child, so it needs no record."""
    needs_record = state.listed or state.restart != "temporary"
    return _stop(state._replace(claims_name=False), status), [Record(status)] * needs_record


def _stop(state: State, then: Status) -> State:
    has_process = state.status in ("starting", "running", "stopping")
    return state._replace(then=then) if has_process else _settle(state, then)


def _settle(state: State, status: Status) -> State:
    state = state._replace(status=status, then=None)
    if status == "waiting":
        return state
    return state._replace(streak=0, failing_since=None, died_at=None, in_turn=False)


_Row = dict[Event, Callable[[State, Facts], Step]]
_ALIVE: _Row = {
    Event.TERMINATE: _terminate,
    Event.SLEEP: _sleep,
    Event.SIBLING_DIED: _join_restart,
    Event.SHUTDOWN: _shut_down,
    Event.EXITED: _exited,
}
TABLE: dict[Status, _Row] = {
    "waiting": {
        Event.FORKED: _forked,
        Event.WANTED: _hurry,
        Event.TERMINATE: _terminate,
        Event.SLEEP: _sleep,
    },
    "starting": {
        **_ALIVE,
        Event.TURN_TO_STOP: _ask_to_stop,
        Event.STEP_ASIDE: _step_aside,
        Event.READY: _ready,
    },
    "running": {**_ALIVE, Event.TURN_TO_STOP: _ask_to_stop},
    "stopping": _ALIVE,
    "stopped": {Event.START: _start, Event.TERMINATE: _terminate, Event.DELETE: _delete},
    "failed": {
        Event.START: _start,
        Event.WANTED: _try_again,
        Event.TERMINATE: _terminate,
        Event.DELETE: _delete,
        Event.SLEEP: _sleep,
    },
    "gone": {},
}


class _HasState(Protocol):
    state: State


C = TypeVar("C", bound=_HasState)


def next_moves(children: Sequence[C], stop_in_order: bool) -> tuple[list[C], list[C]]:
    """Which of these children, given oldest first, to stop now and which to start now."""
    leaving = [child for child in children if child.state.then]
    coming = [child for child in children if child.state.status in ("waiting", "starting")]
    next_up = None if leaving else next((child for child in coming if child.state.in_turn), None)
    if stop_in_order:
        leaving = [child for child in leaving if not child.state.listed] or leaving[-1:]
    free = [child for child in coming if child is next_up or not child.state.in_turn]
    return (
        [child for child in leaving if child.state.status != "stopping"],
        [child for child in free if child.state.status == "waiting"],
    )
