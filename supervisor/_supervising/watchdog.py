"""What a supervisor reads in heartbeats: who is frozen or out of time, and what one died in."""

from collections.abc import Callable

from supervisor._core import policy
from supervisor._core.spec import Settings
from supervisor._os.deadline import Deadline
from supervisor._os.heartbeat import SNAPSHOT
from supervisor._store import operator_log, overruns
from supervisor._supervising.child import Child
from supervisor._supervising.process import Process


def check(
    child: Child, process: Process, settings: Settings, is_down: Callable[[str], bool]
) -> None:
    if process.is_being_killed:
        return process.finish_off()
    process.busy_for()
    if process.stop_by is None or child.spec.supervises:
        _check_progress(child, process, settings)
    if process.stop_by is not None:
        process.post_stop(again=True)
        if process.waiting_for and is_down(process.waiting_for):
            process.kill(f"it could not stop while it waited for {process.waiting_for!r}")
        if child.spec.kind == "server" and child.spec.shutdown is None:
            _let_call_finish(child, process, settings)
        if process.stop_by.passed():
            process.kill_for_time(f"it did not stop within {process.stop_by.seconds:g} s")


def note_death(child: Child, process: Process, settings: Settings) -> None:
    """Switch off snapshots that end their process. A single death may be a kill from outside."""
    task = _task_of(process)
    in_snapshot = task.startswith(SNAPSHOT) and process.stop_by is None
    if in_snapshot and task == child.died_in:
        overruns.add(settings.directory, child.path, task)
    child.died_in = task if in_snapshot else ""


def note_stack(child: Child, process: Process) -> None:
    """Tell the operator where a process was when it was killed for its time."""
    if frames := process.last_stack():
        where = f" in {method}()" if (method := process.running_method) else ""
        heading = f"{child.path} (pid {process.pid}) ran out of time{where}; most recent call last:"
        operator_log.note("\n".join([heading, *map(str, frames)]))


def _let_call_finish(child: Child, process: Process, settings: Settings) -> None:
    """While a call gets on, the time to stop begins anew, so that `on_stop` has all of it."""
    assert child.since_stop is not None
    elapsed, stall, task = child.since_stop.elapsed(), process.stall(), _task_of(process)
    if not task or task.startswith(SNAPSHOT):
        return
    is_frozen = stall is not None and stall.stopped > 0
    limit = max(policy.SHUTDOWN, child.spec.timeout or settings.call_timeout)
    if elapsed >= limit:
        process.kill_for_time(f"its call did not end within {limit:g} s of the stop")
    # The server that it waits for may have stopped already, under a supervisor out of our sight.
    elif not is_frozen and not process.waiting.is_stuck:
        process.stop_by = Deadline(policy.SHUTDOWN)


def _task_of(process: Process) -> str:
    return "" if process.is_idle else process.heartbeat.task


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
    elif stall.busy >= limit:
        if task:
            overruns.add(settings.directory, child.path, task)
        blocked = f", waiting for {process.waiting_for!r}" if process.waiting_for else ""
        process.kill_for_time(f"it made no progress for {limit:g} s{blocked}")
