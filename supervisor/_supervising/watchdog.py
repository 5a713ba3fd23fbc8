"""What a supervisor looks for in each tick: children that are frozen, or out of time."""

from collections.abc import Callable

from supervisor._core import policy
from supervisor._core.spec import Settings
from supervisor._os.heartbeat import SNAPSHOT
from supervisor._store import overruns
from supervisor._supervising.child import Child
from supervisor._supervising.process import Process


def check(
    child: Child, process: Process, settings: Settings, is_down: Callable[[str], bool]
) -> None:
    if process.stop_by is None or child.spec.supervises:
        _check_progress(child, process, settings)
    if process.stop_by is not None:
        process.post_stop(again=True)
        if process.waiting_for and is_down(process.waiting_for):
            process.kill(f"it could not stop while it waited for {process.waiting_for!r}")
        if process.stop_by.passed():
            process.kill(f"it did not stop within {child.spec.shutdown:g} s")


def _check_progress(child: Child, process: Process, settings: Settings) -> None:
    if (stall := process.stall()) is None:
        return
    task = process.heartbeat.task
    frozen_limit = child.spec.timeout or settings.timeout
    limit = child.spec.timeout or settings.call_timeout
    if child.spec.supervises:
        limit = frozen_limit = policy.patience(settings.timeout)
    elif not process.ready or task.startswith(SNAPSHOT):
        limit = max(limit, policy.start_limit(frozen_limit))
    if stall.stopped >= frozen_limit:
        process.kill(f"it was stopped, and made no progress for {frozen_limit:g} s", blameless=True)
    elif stall.busy >= limit and not process.is_being_killed:
        if task:
            overruns.add(settings.directory, child.path, task)
        blocked = f", waiting for {process.waiting_for!r}" if process.waiting_for else ""
        process.kill(f"it made no progress for {limit:g} s{blocked}")
