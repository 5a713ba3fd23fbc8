"""How far a key reaches."""

import asyncio
import threading
from contextvars import copy_context

import anyio
import pytest

from supervisor._core.keys import current, under


async def look():
    return current()


async def look_in_a_thread():
    return await asyncio.to_thread(current)


async def look_in_a_frameworks_thread():
    return await anyio.to_thread.run_sync(current)


LOOKS = [look, look_in_a_thread, look_in_a_frameworks_thread]


def leak(key):
    with under(key):
        return copy_context()


@pytest.mark.parametrize("look", LOOKS)
def test_a_task_has_the_key_only_if_it_was_made_before_the_block_ended(look):
    async def main():
        with under("k"):
            early, leaked = asyncio.create_task(look()), copy_context()
        late = leaked.run(asyncio.create_task, look()), asyncio.create_task(look(), context=leaked)
        return await asyncio.gather(early, *late)

    assert asyncio.run(main()) == ["k", None, None]


@pytest.mark.parametrize("look", LOOKS)
def test_a_key_that_leaks_from_a_thread_reaches_no_later_task(look):
    async def main():
        return await asyncio.create_task(look(), context=await asyncio.to_thread(leak, "k"))

    assert asyncio.run(main()) is None


def test_a_task_that_has_the_key_does_not_pass_it_on_once_the_block_has_ended():
    async def parent():
        return await asyncio.create_task(look()), current()

    async def main():
        with under("k"):
            inside, task = await asyncio.create_task(parent()), asyncio.create_task(parent())
        return inside, await task

    assert asyncio.run(main()) == (("k", "k"), (None, "k"))


def test_a_thread_keeps_the_key_when_its_task_gives_up_waiting():
    meeting, seen = threading.Barrier(2, timeout=30), []

    def work():
        meeting.wait(), meeting.wait(), seen.append(current())

    async def main():
        with under("k"):
            task = asyncio.create_task(asyncio.to_thread(work))
            await asyncio.to_thread(meeting.wait)
            task.cancel()
            await asyncio.wait([task])
        meeting.wait()

    asyncio.run(main())  # It waits for its threads.
    assert seen == ["k"]


def test_a_callback_has_the_key_only_while_the_block_lasts():
    async def main():
        loop, seen = asyncio.get_running_loop(), []
        with under("k"):
            loop.call_soon(lambda: seen.append(current()))
            await asyncio.sleep(0)
            loop.call_soon(lambda: seen.append(current()))
        await asyncio.sleep(0)
        return seen

    assert asyncio.run(main()) == ["k", None]


def test_what_leaks_from_an_inner_block_has_neither_key():
    async def main():
        with under("outer"):
            with under("inner"):
                task = asyncio.create_task(look())
            late = asyncio.create_task(look(), context=leak("inner"))
            return await asyncio.gather(task, late, look())

    assert asyncio.run(main()) == ["inner", None, "outer"]


def test_a_block_covers_a_loop_that_runs_inside_it():
    with under("k"):
        assert [asyncio.run(look()) for look in LOOKS] == ["k"] * 3


def test_a_loops_own_task_factory_still_makes_every_task():
    made = []

    def factory(loop, coroutine):
        made.append(asyncio.Task(coroutine, loop=loop))
        return made[-1]

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        with under("k"):
            tasks = [asyncio.create_task(look())]
        tasks += [leak("k").run(asyncio.create_task, look()), asyncio.create_task(look())]
        assert made == tasks
        return await asyncio.gather(*tasks)

    assert asyncio.run(main()) == ["k", None, None]


@pytest.mark.skipif(not hasattr(asyncio, "eager_task_factory"), reason="new in Python 3.12")
def test_anyio_still_sees_that_a_loop_starts_tasks_eagerly():
    async def main():
        async def start():
            started.append(current())

        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        with under("k"):
            async with anyio.create_task_group() as group:
                group.start_soon(start)
                assert started == []

    started = []
    asyncio.run(main())
    assert started == ["k"]
