"""Waiting for a descriptor, in this program or in a supervisor."""

from collections.abc import Awaitable, Callable
from errno import EMFILE, ENFILE
from typing import TypeVar

from supervisor._calling.pool import Pool
from supervisor._calling.waiting import Waiter
from supervisor._core import policy
from supervisor._os.channel import NoRoom
from supervisor._os.deadline import Deadline
from supervisor.errors import SupervisorError

T = TypeVar("T")

_LONGEST_PAUSE = 4 * policy.TICK


async def when_there_is_room(
    waiter: Waiter, pool: Pool, timeout: float, work: Callable[[], Awaitable[T]]
) -> T:
    """Try until no limit of the system is in the way, or for as long as that may yet come."""
    clock, pause = Deadline(), 0.001
    while True:
        limit = 4 * policy.start_limit(timeout)  # Room comes as calls end, and they may be slow.
        try:
            return await work()
        except NoRoom as error:
            why = str(error)
        except OSError as error:
            if error.errno not in (EMFILE, ENFILE):
                raise
            pool.shed(0)
            why = f"this program has no descriptor free ({error.strerror})"
            if not pool.mailboxes():
                limit = policy.patience(timeout)
        if clock.elapsed() >= limit:
            raise SupervisorError(f"gave up after waiting for {limit:g} s: {why}")
        await waiter.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
