"""What a supervisor looks for in each tick: children that hang."""

from collections.abc import Callable

from supervisor._core import policy
from supervisor._core.spec import Settings
from supervisor._supervising.child import Child
from supervisor._supervising.process import Process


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
