"""Which key of `once`, if any, covers the code that is running.

A context variable alone would reach too far. asyncio copies the context into a connection's reader
when reading resumes, so every later request on that connection would inherit the key, and be taken
for a repeat. So a block knows when it has ended, and which tasks were made before that.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import Any
from weakref import WeakSet


class _Block:
    def __init__(self, key: str | None, is_in_loop: bool) -> None:
        self.key, self.is_in_loop = key, is_in_loop
        self.is_open = True
        self.tasks: WeakSet[Any] = WeakSet()

    def still_covers_caller(self) -> bool:
        """After its end. A callback is not covered, as it may be a connection's reader."""
        if loop := _running_loop():
            return sys.modules["asyncio"].current_task(loop) in self.tasks
        # A thread has its context from a task. Where a `_TaskFactory` keeps the block from later
        # tasks, that one was covered.
        return self.is_in_loop


_block: ContextVar[_Block | None] = ContextVar("once", default=None)


def current() -> str | None:
    if (block := _block.get()) is None:
        return None
    return block.key if block.is_open or block.still_covers_caller() else None


@contextmanager
def under(key: str | None) -> Iterator[None]:
    loop = _running_loop()
    if loop and not isinstance(factory := loop.get_task_factory(), _TaskFactory):
        loop.set_task_factory(_TaskFactory(factory))
    token = _block.set(block := _Block(key, loop is not None))
    try:
        yield
    finally:
        block.is_open = False
        _block.reset(token)


class _TaskFactory:
    """Notes a task that is made in a block, and keeps an ended block out of a task's context.

    Listing the loop's tasks as a block ends would be slow among thousands, and could not tell the
    threads of an earlier task from those of a later one.
    """

    def __init__(self, earlier: Any) -> None:
        self._make: Any = earlier or _plain_task

    def __call__(self, loop: Any, coroutine: Any, **options: Any) -> Any:
        given = options.get("context")
        block = _block.get() if given is None else given.get(_block)
        if block is None:
            return self._make(loop, coroutine, **options)
        if block.is_open:
            block.tasks.add(task := self._make(loop, coroutine, **options))
            return task
        clean = copy_context() if given is None else given.copy()
        clean.run(_block.set, None)
        if given is None:  # The earlier factory need not take a context.
            return clean.run(self._make, loop, coroutine, **options)
        return self._make(loop, coroutine, **options | {"context": clean})

    def __getattr__(self, name: str) -> Any:
        """anyio looks into a loop's factory, to see whether it starts tasks eagerly."""
        return getattr(self._make, name)


def _plain_task(loop: Any, coroutine: Any, **options: Any) -> Any:
    return sys.modules["asyncio"].Task(coroutine, loop=loop, **options)


def _running_loop() -> Any:
    """A program without asyncio never loads it. Another thread may be loading it just now."""
    if find := getattr(sys.modules.get("asyncio"), "get_running_loop", None):
        with suppress(RuntimeError):
            return find()
    return None
