"""Waiting for a descriptor, in this program or in a supervisor."""

from collections.abc import Awaitable, Callable
from errno import EMFILE, ENFILE
from typing import TypeVar

from supervisor._calling.pool import Pool
from supervisor._calling.waiting import Waiter
from supervisor._core import policy
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor.errors import SupervisorError

T = TypeVar("T")

_LONGEST_PAUSE = 4 * policy.TICK


async def with_descriptors(
    waiter: Waiter, pool: Pool, timeout: float, work: Callable[[], Awaitable[T]]
) -> T:
    """Try until no limit of the system is in the way, and raise if that takes too long."""
    clock, pause = Deadline(), 0.001
    while True:
        try:
            return await work()
        except NoDescriptor as error:
            why = str(error)
        except OSError as error:
            if error.errno not in (EMFILE, ENFILE):
                raise
            pool.shed(0)
            why = f"this program has no descriptor free ({error.strerror})"
        # Room comes as other calls end, and they may be slow.
        if clock.elapsed() >= (limit := 4 * policy.start_limit(timeout)):
            raise SupervisorError(f"gave up after waiting for {limit:g} s: {why}")
        await waiter.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
