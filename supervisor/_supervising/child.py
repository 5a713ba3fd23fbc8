"""A supervisor's record of one child, which outlives the child's processes."""

from collections.abc import Callable

from supervisor._core import policy
from supervisor._core.lifecycle import State
from supervisor._core.messages import Observed
from supervisor._core.spec import ChildInfo, Spec
from supervisor._os import polling
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._store.statuses import LISTED
from supervisor._supervising.process import Process

_CRASH_LOOP = 3  # Quick deaths in a row.


class Child:
    __slots__ = (
        "died_in", "log", "order", "path", "pid", "process", "since_stop", "spec", "state", "token",
        "waiters",
    )  # fmt: skip

    def __init__(self, path: str, spec: Spec, log: str, order: int, state: State) -> None:
        self.path, self.spec, self.log, self.order, self.state = path, spec, log, order, state
        self.process: Process | None = None
        self.pid: int | None = None  # Of its newest process, alive or not.
        self.since_stop: Deadline | None = None  # Runs from when it was last asked to stop.
        self.died_in = ""  # The snapshot's task, if its last process died in one.
        self.token = ""  # Of the request that added it.
        # Requests that wait for it. Each is tried after any change, until it returns True.
        self.waiters: dict[Mailbox, Callable[[], bool]] = {}

    @property
    def identity(self) -> str:
        """Tells this child from another that had or has its name."""
        return LISTED if self.state.listed or self.spec.is_member else self.spec.identity

    def is_meant_by(self, spec: Spec) -> bool:
        """An added child has one spec. Each program writes its own for any other child."""
        has_one_spec = not (self.state.listed or self.spec.on_demand or spec.on_demand)
        return self.spec.is_like(spec) and (not has_one_spec or spec.identity == self.spec.identity)

    def notify(self) -> None:
        self.waiters = {pipe: waiter for pipe, waiter in self.waiters.items() if not waiter()}

    def drop_abandoned(self) -> None:
        """A caller sends nothing while it waits, so one whose pipe is readable has gone."""
        for pipe in [pipe for pipe in self.waiters if polling.is_readable(pipe.fd)]:
            del self.waiters[pipe]
            pipe.close()

    def info(self) -> ChildInfo:
        state = self.state
        return ChildInfo(
            self.path,
            self.spec.kind,
            self.process.pid if self.process else None,
            state.status,
            state.restarts,
            state.last_exit.reason if state.last_exit else None,
            state.downtime,
        )

    def observe(self, now: float, lacks_processes: bool) -> Observed:
        """`now` is by its supervisor's clock."""
        state, process = self.state, self.process
        has_recovered = (
            process is not None
            and state.status == "running"
            and (process.heartbeat.has_answered or now - state.forked_at >= policy.AT_ONCE)
        )
        is_looping = state.streak >= _CRASH_LOOP and not has_recovered
        failure = state.reason if is_looping or state.failing_since is not None else ""
        if lacks_processes and state.status == "waiting":
            failure = "no process can be made for it"
        seen = Observed(self.info(), self.log, failure)
        if process is None:
            return seen
        return seen._replace(
            busy_for=None if process.is_idle else process.busy_for(),
            method=process.running_method,
            waits_for=process.waiting_for,
            stack_fd=process.heartbeat.stack_fd,
        )
