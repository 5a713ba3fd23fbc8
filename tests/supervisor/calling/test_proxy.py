"""Promise 11: it works where Python programmers work."""

import asyncio
import multiprocessing
import pickle
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.helpers import in_threads

SCRIPT = """
import os
from dataclasses import dataclass
from supervisor.server import Refusal, Server
from supervisor.tree import Child, Supervisor

@dataclass
class Point:
    x: int

class TooFar(Refusal):
    pass

class Walker(Server):
    x = 0
    def walk(self, to):
        if to.x > 9: raise TooFar(to.x)
        self.emit(to.x)
    def where(self):
        return Point(self.x)
    def apply(self, event):
        self.x = event

tree = Supervisor([Child("w", Walker)]).start("state")
walker = tree.proxy("w")
walker.walk(Point(3))
os.kill(tree.pid(), 9)
try:
    walker.walk(Point(10))
except TooFar:
    print("result", walker.where() == Point(3))

"""


def add_ten(proxy):
    return [proxy.add() for _ in range(10)]


def test_a_script_needs_no_main_guard(run):
    assert run(SCRIPT) == "result True"


def test_a_program_that_joins_gets_its_own_classes_back(program, run):
    launcher = program(SCRIPT + "input()")
    assert launcher.stdout.readline() == "result True\n"
    assert run(SCRIPT.replace("os.kill(tree.pid(), 9)\n", "")) == "result True"


def test_the_repl(tmp_path):
    done = subprocess.run(
        [sys.executable, "-i"], input=SCRIPT, cwd=tmp_path, text=True, capture_output=True
    )
    assert "result True" in done.stdout and "Error" not in done.stderr


def test_threads_and_forks_share_one_proxy_at_once(run):
    source = """
        import multiprocessing, os, warnings
        from concurrent.futures import ThreadPoolExecutor
        from supervisor.tree import Child, Supervisor
        from tests.servers import Counter
        warnings.simplefilter("ignore", DeprecationWarning)

        def work():
            for n in range(100):
                a.add()
                if n % 40 == 0:
                    try: os.kill(tree.pid("a"), 9)
                    except ProcessLookupError: pass

        spec = Supervisor([Child("a", Counter)])
        with spec.start("state") as tree, ThreadPoolExecutor(3) as pool:
            a = tree.proxy("a")
            a.add()
            threads = [pool.submit(work) for _ in range(3)]
            forks = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
            [fork.start() for fork in forks]
            [fork.join() for fork in forks]
            [thread.result() for thread in threads]
            print(a.value())
    """
    assert run(source) == "601"


def test_an_idle_fork_does_not_keep_the_tree_open(run):
    source = """
        import os
        from supervisor.tree import Supervisor, running_pid
        tree = Supervisor().start("state")
        read, write = os.pipe()
        if os.fork() == 0:
            os.read(read, 1)
            raise SystemExit
        tree.close()
        print(running_pid("state"))
        os.write(write, b"x")
        print(os.wait()[1])
    """
    assert run(source).split() == ["None", "0"]


def test_a_daemonic_worker_can_start_a_tree(run):
    source = """
        import multiprocessing
        from supervisor.tree import Child, Supervisor
        from tests.servers import Counter

        def work(_):
            with Supervisor([Child("a", Counter)]).start("state") as tree:
                return tree.proxy("a").add()

        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(sorted(pool.map(work, range(4))))
    """
    assert run(source) == "[1, 2, 3, 4]"


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_proxy_can_be_pickled_to_workers(a, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        replies = pool.map(add_ten, [a] * 4)
    assert sorted(n for own in replies for n in own) == list(range(1, 41))


def test_a_proxy_can_be_copied_and_passed_to_a_server(tree, a):
    assert pickle.loads(pickle.dumps(a)).add() == 1
    assert tree.proxy("b").call(add_ten, a)[-1] == 11


def test_threads_each_get_their_own_replies(a):
    assert in_threads(16, lambda n: {a.echo(n) for _ in range(200)}) == [{n} for n in range(16)]


def test_asyncio(a):
    async def main():
        return await asyncio.gather(*(asyncio.to_thread(a.add) for _ in range(5)))

    assert sorted(asyncio.run(main())) == [1, 2, 3, 4, 5]


def test_a_proxy_type_checks_as_its_server(tmp_path):
    (tmp_path / "user.py").write_text(
        "from supervisor.server import Server\nfrom supervisor.tree import Tree\n"
        "class Account(Server):\n    def deposit(self, cents: int) -> int: return cents\n"
        "def use(tree: Tree) -> None:\n    tree.proxy('ann', Account).deposit('5')\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path, tmp_path / "user.py"]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)
    assert 'Argument 1 to "deposit" of "Account" has incompatible type "str"' in done.stdout
    assert "Found 1 error" in done.stdout
