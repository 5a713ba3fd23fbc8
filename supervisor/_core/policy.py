"""Restart policy: pure functions from what happened to what should happen next."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

from supervisor._core.spec import Restart, Status, Strategy

# Every limit on waiting is counted in ticks, so that a pause of the whole machine is one tick.
TICK = 0.05
AT_ONCE = 1.0  # A child that dies this young, having answered no call, backs off.
KEEP_TRYING = 0.5  # How long starts may fail in a row before the child is marked failed.
RETRY_FAILED = 1.0  # The least time between two tries of a failed child.
IDLE = 1.0  # How long an on-demand child must rest before it may be put to sleep.

Cause = Literal["finished", "crashed", "failed_to_start"]
Action = Literal["restart", "leave", "forget", "fail", "give_up"]


class Death(NamedTuple):
    restart: Restart
    cause: Cause
    failing_for: float = 0.0  # Since the first of this run of failed starts.
    recent_restarts: int = 0  # Of any child of this supervisor, within `max_seconds`.
    max_restarts: int | None = None


def decide(death: Death) -> Action:
    """What a supervisor does about a child that ended without being asked to."""
    if death.restart == "temporary":
        return "forget"
    if death.restart == "transient" and death.cause == "finished":
        return "leave"
    if death.cause == "failed_to_start" and death.failing_for >= KEEP_TRYING:
        return "fail"
    if death.max_restarts is not None and death.recent_restarts >= death.max_restarts:
        return "give_up"
    return "restart"


def backoff(streak: int) -> float:
    """The pause after this many quick failures in a row: none after the first."""
    return 0.0 if streak <= 1 else min(1.0, 0.01 * 2.0 ** min(streak - 2, 10))


def start_limit(timeout: float) -> float:
    """How long a start may show no progress. Imports can take much longer than calls."""
    return max(10.0, 6 * timeout)


def patience(timeout: float) -> float:
    """How long a supervisor may be silent. However quick calls are, forks are not."""
    return max(1.0, timeout)


def resend_window(timeout: float, delivered: bool) -> float:
    """How long after its first loss a call is still sent again.

    A call that the server never read cannot be what killed it, so it outlasts one that may be.
    """
    return 2 * timeout if delivered else 4 * patience(timeout)


class Member(Protocol):
    status: Status
    listed: bool
    in_turn: bool

    @property
    def leaving(self) -> bool: ...


T = TypeVar("T")
M = TypeVar("M", bound=Member)


def bystanders(strategy: Strategy, children: Iterable[T], dead: T) -> list[T]:
    """The siblings that restart together with a dead child."""
    if strategy == "one_for_one":
        return []
    siblings = list(children)
    at = siblings.index(dead)
    return siblings[at + 1 :] if strategy == "rest_for_one" else siblings[:at] + siblings[at + 1 :]


def next_moves(children: Sequence[M], stop_in_order: bool) -> tuple[list[M], list[M]]:
    """Which of these children, given oldest first, to stop now and which to start now."""
    leaving = [child for child in children if child.leaving]
    coming = [child for child in children if child.status in ("waiting", "starting")]
    next_up = None if leaving else next((child for child in coming if child.in_turn), None)
    if stop_in_order:
        leaving = [child for child in leaving if not child.listed] or leaving[-1:]
    return (
        [child for child in leaving if child.status != "stopping"],
        [c for c in coming if c.status == "waiting" and (c is next_up or not c.in_turn)],
    )
