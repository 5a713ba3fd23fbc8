"""Restart policy: how long to wait, and who restarts with whom."""

from collections.abc import Iterable
from typing import TypeVar

from supervisor._core.spec import Spec, Strategy

TICK = 0.05  # How often anything that waits looks up from it.
TIMEOUT, CALL_TIMEOUT = 5.0, 60.0  # The defaults.
SHUTDOWN = 5.0  # How long a child gets to stop by default, besides the time for a running call.
AT_ONCE = 1.0  # A child that dies this young, having answered no call, backs off.
KEEP_TRYING = 0.5  # How long starts may fail in a row before the child is marked failed.
RETRY_FAILED = 1.0  # The least time between two tries of a failed child.
FIRST_START_KILLS = 10  # A first start that is killed more often is taken to be its own killer.
IDLE = 1.0  # How long an on-demand child must rest before it may be put to sleep.

T = TypeVar("T")


def backoff(streak: int) -> float:
    """The pause after this many quick failures in a row: none after the first."""
    return 0.0 if streak <= 1 else min(1.0, 0.01 * 2.0 ** min(streak - 2, 10))


def start_limit(timeout: float) -> float:
    """How long a start may show no progress. Imports can take much longer than calls."""
    return max(10.0, 6 * timeout)


def stop_limit(spec: Spec) -> float:
    """How long a child may take to stop. A supervisor takes as long as its children do."""
    if spec.supervises:
        return float("inf")
    return SHUTDOWN if spec.shutdown is None else spec.shutdown


def patience(timeout: float) -> float:
    """How long a supervisor may be silent. However quick calls are, forks are not."""
    return max(1.0, timeout)


def bystanders(strategy: Strategy, children: Iterable[T], dead: T) -> list[T]:
    """The siblings that restart together with a dead child."""
    if strategy == "one_for_one":
        return []
    siblings = list(children)
    at = siblings.index(dead)
    return siblings[at + 1 :] if strategy == "rest_for_one" else siblings[:at] + siblings[at + 1 :]
