"""Which idle children give up their processes, when there are too many."""

from collections.abc import Collection, Container

from supervisor._core import policy
from supervisor._os import system
from supervisor._supervising.child import Child

_DESCRIPTORS_PER_CHILD = 5  # It takes two. The rest are for programs and their requests.


def capacity() -> int:
    """How many processes a supervisor has descriptors for."""
    return system.descriptor_limit() // _DESCRIPTORS_PER_CHILD


def to_put_to_sleep(
    live: Collection[Child], keep: int, spared: Container[str] = (), *, at_once: bool = False
) -> list[Child]:
    """Past `keep` processes, the on-demand children that have rested longest.

    `at_once` spares only a child whose first call may still be on its way.
    """
    if len(live) <= keep:
        return []
    staying = [child for child in live if child.state.then is None]
    rested = sorted(
        (-seconds, child.order, child)
        for child in staying
        if child.spec.on_demand and (process := child.process) and process.is_idle
        if (seconds := process.unchanged_for()) >= policy.IDLE
        or (at_once and process.heartbeat.has_answered)
        if not child.waiters and child.spec.name not in spared
    )
    return [child for _, _, child in rested[: max(0, len(staying) - keep)]]
