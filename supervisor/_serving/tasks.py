"""Coroutines that run between a server's calls, and wait in its one poll."""

import select
from collections.abc import Callable, Coroutine, Generator
from typing import Any, NamedTuple, TypeVar

from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import Mailbox
from supervisor._serving.inbox import Inbox

T = TypeVar("T")
Task = Coroutine[Any, Any, None]


class _Wait(NamedTuple):
    fd: int | None
    deadline: Deadline

    def __await__(self) -> Generator["_Wait", None, None]:
        yield self


class Tasks:
    """Also the `Waiter` that they wait with."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._waits: dict[Task, _Wait] = {}

    def __len__(self) -> int:
        return len(self._waits)

    def start(self, task: Task) -> None:
        if (wait := next(task.__await__(), None)) is not None:
            self._waits[task] = wait

    def resume_ready(self) -> None:
        for task, (fd, deadline) in list(self._waits.items()):
            if (fd is not None and not self._inbox.is_watching(fd)) or deadline.passed():
                del self._waits[task]
                self.start(task)

    def patience(self) -> float | None:
        """Seconds until one must be resumed in any case."""
        left = (wait.deadline.seconds - wait.deadline.elapsed() for wait in self._waits.values())
        return min(left, default=None)

    def close(self) -> None:
        while self._waits:
            self._waits.popitem()[0].close()

    async def receive(self, mailbox: Mailbox, seconds: float) -> bytes | None:
        if not mailbox.has_read_ahead:
            self._inbox.watch(mailbox.fd, select.POLLOUT if mailbox.unsent else select.POLLIN)
            try:
                await _Wait(mailbox.fd, Deadline(seconds))
            finally:
                self._inbox.unwatch(mailbox.fd)
        return mailbox.wait(0)

    async def sleep(self, seconds: float) -> None:
        await _Wait(None, Deadline(seconds))

    async def run_slow(self, work: Callable[[], T]) -> T:
        return work()  # A child only ever joins its root, which is quick.
