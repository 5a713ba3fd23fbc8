"""What a supervisor looks for in each tick: children that hang, and idle ones that may sleep."""

from collections.abc import Callable, Collection

from supervisor._core import policy
from supervisor._core.spec import Settings
from supervisor._os import system
from supervisor._supervising.child import Child
from supervisor._supervising.process import Process

_DESCRIPTORS_PER_CHILD = 5


def check(
    child: Child, process: Process, settings: Settings, is_down: Callable[[str], bool]
) -> None:
    """Kill a process that has work and makes no progress, or that is slow to stop."""
    limit, is_supervisor = child.spec.timeout or settings.timeout, child.spec.kind == "supervisor"
    if is_supervisor:
        limit = policy.patience(limit)
    elif not process.ready:
        limit = policy.start_limit(limit)
    is_watched = not process.is_idle and (is_supervisor or process.stop_by is None)
    if is_watched and process.unchanged_for() >= limit:
        blocked = f", waiting for {process.waiting_for!r}" if process.waiting_for else ""
        process.kill(f"it made no progress for {limit:g} s{blocked}")
    if process.stop_by is not None:
        process.post_stop(again=True)
        if process.waiting_for and is_down(process.waiting_for):
            process.kill(f"it could not stop while it waited for {process.waiting_for!r}")
        if process.stop_by.passed():
            process.kill(f"it did not stop within {child.spec.shutdown:g} s")


def to_put_to_sleep(live: Collection[Child], settings: Settings) -> list[Child]:
    """While processes are too many, the on-demand children that have rested longest."""
    limit = min(settings.max_live or len(live), system.descriptor_limit() // _DESCRIPTORS_PER_CHILD)
    if len(live) <= limit:
        return []
    staying = [child for child in live if child.state.then is None]
    rested = sorted(
        (-child.process.unchanged_for(), child.order, child)
        for child in staying
        if child.spec.on_demand and child.process and child.process.is_idle
    )
    excess = max(0, len(staying) - limit)
    return [child for seconds, _, child in rested[:excess] if -seconds >= policy.IDLE]
