"""Waiting in an asyncio event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from supervisor._os import forks
from supervisor._os.mailbox import Mailbox

T = TypeVar("T")


class AsyncioWaiter:
    async def receive(self, mailbox: Mailbox, seconds: float) -> bytes | None:
        # Most answers have come by this task's next turn, and a watch costs more than a call.
        await asyncio.sleep(0)
        if (message := mailbox.wait(0)) is not None:
            return message
        loop, fd = asyncio.get_running_loop(), mailbox.fd
        watch, unwatch = (
            (loop.add_writer, loop.remove_writer)
            if mailbox.unsent
            else (loop.add_reader, loop.remove_reader)
        )
        ready = loop.create_future()
        watch(fd, _settle, ready)
        timer = loop.call_later(seconds, _settle, ready)
        try:
            await ready
        finally:
            timer.cancel()
            unwatch(fd)
        return mailbox.wait(0)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def run_slow(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(_threads().submit(work))


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the loop's own, which all the calls that wait for one new root would fill."""
    return ThreadPoolExecutor(4, "supervisor")


def _settle(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)


forks.in_each_fork(_threads.cache_clear)
