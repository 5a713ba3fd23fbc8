"""How a program that came by `connect` waits for another to launch a root."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from supervisor._calling.connection import Connection
from supervisor._calling.waiting import Waiter
from supervisor._core import policy
from supervisor._os.deadline import Deadline
from supervisor._store import root_lock
from supervisor.errors import NotRunning


class NoRoot(Exception):
    """No root runs just now, but another program may launch one."""


async def await_root(
    waiter: Waiter, directory: Path, timeout: float, reach: Callable[[], Awaitable[Connection]]
) -> Connection:
    """Between tries a call holds no lock or thread, so any number can wait at the same time."""
    in_all, absent, pause = Deadline(), Deadline(), 0.005
    while True:
        try:
            return await reach()
        except NoRoot as error:
            why = str(error)
        limit = root_lock.timeout(directory) or timeout
        may_import = in_all.elapsed() < policy.start_limit(limit)
        if may_import and root_lock.is_preloading(directory):
            absent = Deadline()
        elif absent.elapsed() >= limit:
            raise NotRunning(why)
        await waiter.sleep(pause)
        pause = min(2 * pause, policy.TICK)
