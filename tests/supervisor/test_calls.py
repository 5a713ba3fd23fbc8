"""`once` and `acall`."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from supervisor.calls import acall, once
from supervisor.errors import KeyReused
from supervisor.server import Refusal
from supervisor.tree import Child, Supervisor
from tests.banking import pause
from tests.cases import around_the_commit
from tests.casting import Node
from tests.conftest import ROOT
from tests.helpers import in_threads, log_lines, wait_until
from tests.servers import note, notes


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Child("b", Node)])


def put(node, key, *args, **kwargs):
    with once(key):
        return node.put(*args, **kwargs)


@pytest.mark.parametrize("key", ["k", 'a "b".c\n', "../名前", "x" * 255])
def test_a_call_under_a_key_gets_the_first_reply_for_as_long_as_the_log_lasts(
    tree, a, spec, supervised, faults, key
):
    assert [put(a, key, "x"), a.put("y" * 20_000), put(a, key, item="x")] == [1, 2, 1]
    faults.kill(a)  # It comes back from a snapshot.
    assert put(a, key, "x") == 1
    tree.close()
    (tree.directory / "a.snapshot").unlink()
    a = supervised(spec, tree.directory).proxy("a")
    assert (put(a, key, "x"), len(a.items())) == (1, 2)


@around_the_commit
def test_a_keyed_call_counts_once_wherever_its_server_dies(a, faults, crash_point):
    with faults.crash_at(a, crash_point):
        assert put(a, "k", "x") == 1
    assert (put(a, "k", "x"), a.items()) == (1, ["x"])


def test_other_arguments_are_refused_and_each_server_and_method_has_its_own_keys(tree, a):
    put(a, "k", "x")
    with pytest.raises(KeyReused, match="'k'.*other arguments.*did not take effect"):
        put(a, "k", "y")
    with once("k"):
        assert (tree.proxy("b").put("y"), a.take(), a.take()) == (1, "x", "x")


def test_duplicates_at_the_same_moment_run_once(a):
    for number in range(10):
        assert in_threads(8, lambda _, key=str(number): put(a, key, "x")) == [number + 1] * 8


def test_a_call_that_took_no_effect_leaves_its_key_free(a):
    with pytest.raises(Refusal):
        put(a, "k", "refuse")
    assert put(a, "k", "x") == 1


def test_a_refusal_after_an_inner_write_is_the_keys_outcome(tree, a):
    for _ in range(2):
        with once("k"), pytest.raises(Refusal, match="closed"):
            a.run(write_then_refuse)
    assert tree.proxy("b").items() == [1]


def write_then_refuse(node):
    node.tree.proxy("b").put(1), node.put("refuse")


@pytest.mark.parametrize("key", ["", "x" * 256, 5, None])
def test_a_bad_key_is_refused(key):
    with pytest.raises((TypeError, ValueError), match="a key"):
        once(key)


def test_a_key_works_for_cards(scorekeeper):
    card = scorekeeper.new_card("ann", "greed")
    for _ in range(2):
        with once("throw 1"):
            assert card.register(dice="11123") == 1000
    assert card.total() == 1000


def test_tasks_have_their_own_keys_and_replies(a):
    async def keyed(number):
        with once(str(number % 10)):
            await asyncio.sleep(0)
            return await acall(a.put, number % 10)

    async def main():
        return await asyncio.gather(*map(keyed, range(50)))

    assert [a_number for a_number in asyncio.run(main()) if a_number > 10] == []
    assert sorted(a.items()) == list(range(10))


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_a_key_does_not_reach_later_requests_on_the_same_connection(a, in_a_thread):
    class Web(asyncio.Protocol):
        """Like uvicorn: a task for each request, which resumes reading as it takes the body."""

        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            self.transport.pause_reading()
            self.task = asyncio.create_task(self.answer(data.decode().strip()))

        async def answer(self, key):
            with once(key) if key else nullcontext():
                self.transport.resume_reading()
                count = await (asyncio.to_thread if in_a_thread else acall)(a.put, "x")
            self.transport.write(b"%d\n" % count)

    async def main():
        async with await asyncio.get_running_loop().create_server(Web, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            counts = []
            for request in b"k\n", b"\n", b"\n", b"\n", b"k\n":
                writer.write(request)
                counts.append(int(await reader.readline()))
            writer.write_eof()
            await reader.read()
            writer.close()
            await writer.wait_closed()
        return counts

    assert asyncio.run(main()) == [1, 2, 3, 4, 1]


def test_acall_takes_its_key_where_it_is_written(a):
    async def outlive_the_block():
        first = await asyncio.wait_for(acall(a.put, "x"), 30)
        return [first, *await asyncio.gather(acall(a.put, "x"), acall(a.put, "x"))]

    async def main():
        with once("k"):
            task = asyncio.create_task(outlive_the_block())
        return await task

    unkeyed = acall(a.put, "x")
    with once("k"):
        keyed = acall(a.put, "x")
    assert (asyncio.run(keyed), asyncio.run(main())) == (1, [1, 1, 1])
    with once("k"):
        assert asyncio.run(unkeyed) == 2


@pytest.mark.parametrize("crash_point", ["before_handle", "mid_reply"])
def test_an_awaited_call_counts_once_and_raises_as_any_other(a, faults, crash_point):
    with faults.crash_at(a, crash_point):
        assert asyncio.run(acall(a.put, "x" * 1_000_000)) == 1
    with pytest.raises(Refusal):
        asyncio.run(acall(a.put, "refuse"))


def test_many_calls_wait_for_a_busy_server_with_no_thread_each(tree, a, diary):
    async def main():
        calls = [asyncio.create_task(acall(a.put, n)) for n in range(200)]
        assert await acall(tree.proxy("b").put, 1) == 1
        threads = threading.active_count()
        note(diary, "go")
        return threads, sorted(await asyncio.gather(*calls))

    with ThreadPoolExecutor(1) as thread:
        thread.submit(a.run, lambda _: pause(diary))
        wait_until(lambda: notes(diary))
        before = threading.active_count()
        assert asyncio.run(main()) == (before, list(range(1, 201)))


def test_the_loop_runs_on_while_a_frozen_root_is_replaced(supervised, spec, faults):
    tree = supervised(spec, timeout=1)
    a, root = tree.proxy("a"), faults.freeze(tree)

    async def main():
        call, turns = asyncio.create_task(acall(a.put, 1)), 0
        while not call.done():
            turns += 1
            await asyncio.sleep(0.01)
        return call.result(), turns > 10

    assert asyncio.run(main()) == (1, True)
    assert tree.pid() != root


def test_a_cancelled_call_takes_no_item_and_its_reply_reaches_nobody(a, diary):
    async def cancel(call):
        task = asyncio.create_task(call)
        while not notes(diary):
            await asyncio.sleep(0.002)
        task.cancel()
        await asyncio.wait([task])

    async def main():
        await cancel(acall(a.run, lambda node: (note(diary, "ran"), node.take())))
        await acall(a.put, "x")
        open(diary, "w").close()
        await cancel(acall(a.run, lambda _: pause(diary) or "stale"))
        note(diary, "go")
        return await acall(a.items)

    assert asyncio.run(main()) == ["x"]


def test_a_tree_that_uses_none_of_this_stays_in_format_1(a, log):
    asyncio.run(acall(a.put, 1))
    assert log_lines(log)[0]["format"] == 1


def test_only_a_proxys_method_can_be_awaited():
    with pytest.raises(TypeError, match="a proxy's method"):
        asyncio.run(acall(Node().items))


def test_a_type_checker_sees_a_wrong_argument(tmp_path):
    (tmp_path / "user.py").write_text(
        "from supervisor.calls import acall\n"
        "from supervisor.server import cast, cast_after\n"
        "def pay(cents: int) -> int: return cents\n"
        "async def use() -> int:\n"
        "    cast(pay, '5'); cast_after(1, pay, '5')\n"
        "    return await acall(pay, '5')\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path, tmp_path / "user.py"]
    assert (
        "Found 3 errors" in subprocess.run(command, cwd=ROOT, text=True, capture_output=True).stdout
    )
