"""A supervisor's record of one child, which outlives the child's processes."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from supervisor._core.spec import ChildInfo, Spec, Status
from supervisor._supervising.process import Exit, Process

# What follows a stop. "sleep" forgets a child, but lets the next call to it bring it back.
Fate = Literal["restart", "stop", "delete", "sleep"]


class Entry:
    def __init__(
        self, path: str, spec: Spec, directory: Path, *, listed: bool, create: bool, order: int
    ) -> None:
        self.path, self.spec, self.listed, self.order = path, spec, listed, order
        self.log = spec.log_file(directory, path)  # Worked out once, not in each restart.
        self.create = create  # Its log may be created. Never so in a restart.
        self.on_trial = False  # Its first start: a failure is final, and raised to the starter.
        self.in_turn = listed  # It starts only after its elders: in a boot, or a group's restart.
        self.claims_name = False  # Once it is ready, its name is its own in the marks.
        self.verified = False  # Its last process read the log and found it sound.
        self.token = ""  # Of the last request that started it.
        self.status: Status = "waiting"
        self.process: Process | None = None
        self.fate: Fate | None = None  # What follows once it has been stopped on purpose.
        self.due = 0.0  # The earliest time for its next start.
        self.began = 0.0
        self.stop_ticks = 0
        self.streak = 0  # Quick deaths in a row.
        self.failing_since: float | None = None
        self.died_at: float | None = None
        self.restarts = 0
        self.downtime: float | None = None
        self.last_exit: Exit | None = None
        # Requests that wait for it. Each is tried after any change, until it returns True.
        self.waiters: list[Callable[[], bool]] = []

    @property
    def leaving(self) -> bool:
        return self.fate is not None

    @property
    def identity(self) -> str:
        """Tells this child from another that had or has its name."""
        return "listed" if self.listed else self.spec.identity

    @property
    def reason(self) -> str:
        return self.last_exit.reason if self.last_exit else "it has not run"

    def hurry(self) -> None:
        """A caller waits. After a kill from outside nothing is wrong, so end the back-off."""
        if self.status == "waiting" and self.verified and self.last_exit and self.last_exit.killed:
            self.due = 0.0

    def notify(self) -> None:
        self.waiters = [waiter for waiter in self.waiters if not waiter()]

    def info(self) -> ChildInfo:
        pid = self.process.pid if self.process else None
        last_exit = self.last_exit.reason if self.last_exit else None
        return ChildInfo(
            self.path, self.spec.kind, pid, self.status, self.restarts, last_exit, self.downtime
        )
