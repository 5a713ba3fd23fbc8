"""How a caller waits.

Calls and requests are coroutines that do all their waiting through a `Waiter`. So one piece of
code serves a thread, which blocks, and an event loop, which must not.
"""

from collections.abc import Awaitable, Callable, Coroutine
from errno import EMFILE, ENFILE
from threading import get_ident
from typing import Any, Protocol, TypeVar

from supervisor._core import context
from supervisor._core.policy import TICK
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST, Mailbox
from supervisor.errors import SupervisorError

T = TypeVar("T")

_CHECK_EVERY = 4 * TICK


class Waiter(Protocol):
    async def receive(self, mailbox: Mailbox, seconds: float) -> bytes | None:
        """Finish sending, then receive. None means that nothing has come yet."""

    async def sleep(self, seconds: float) -> None: ...

    async def run_slow(self, work: Callable[[], T]) -> T:
        """Do something that blocks, such as launching a root."""


class _Blocking:
    async def receive(self, mailbox: Mailbox, seconds: float) -> bytes | None:
        if (message := mailbox.wait(seconds if seconds < TICK else TICK)) is None:
            note_wait()
        return message

    async def sleep(self, seconds: float) -> None:
        for _ in Deadline(seconds).tries(min(seconds, TICK)):
            note_wait()

    async def run_slow(self, work: Callable[[], T]) -> T:
        return work()


BLOCKING: Waiter = _Blocking()


def complete(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that waits with `BLOCKING`, and so never suspends."""
    try:
        work.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking call was suspended")


def own_runtime() -> context.Runtime | None:
    """The server whose calls this thread runs, if any."""
    runtime = context.runtime
    return runtime if runtime is not None and runtime.thread == get_ident() else None


def note_wait() -> None:
    if runtime := own_runtime():
        runtime.note_wait()


async def await_message(
    waiter: Waiter, pipe: Mailbox, check: Callable[[], Awaitable[object]]
) -> bytes:
    """Wait as long as it takes, but `check` the other side now and then, which may raise."""
    next_check = Deadline(TICK)
    while (message := await waiter.receive(pipe, next_check.seconds)) is None:
        if next_check.passed():
            try:
                await check()
            except NoDescriptor:
                pass  # No check can be made just now, but the answer may come all the same.
            except (*LOST, SupervisorError):
                if (message := pipe.wait(0)) is not None:
                    break
                raise
            except OSError as error:
                if error.errno not in (EMFILE, ENFILE):  # Likewise.
                    raise
            next_check = Deadline(_CHECK_EVERY)
    return message
