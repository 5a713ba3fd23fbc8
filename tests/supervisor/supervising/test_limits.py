"""Limits of the system make calls wait or fail clearly, and never wedge the tree."""

import os
import shutil
import subprocess
import sys
import textwrap

import psutil
import pytest

from supervisor._calling.proxy import link_of
from supervisor._calling.waiting import BLOCKING, complete
from supervisor._core import codec, messages
from supervisor.tree import Child
from tests.conftest import ROOT
from tests.helpers import wait_until
from tests.servers import Counter, note, notes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they use prlimit")

PRELUDE = """
import os, socket, threading
from concurrent.futures import ThreadPoolExecutor
from resource import *
import psutil
from supervisor.errors import *
from supervisor.tree import Child, Family, Supervisor
from tests.helpers import child, in_threads, let_pass, spares, wait_until
from tests.servers import Counter, Rogue, note, notes
os.chdir(os.environ["HERE"])
spec = Supervisor([Child("a", Rogue), Child("b", Rogue)])

def limit(pid, what, soft):
    "Returns a function that lifts it."
    before = prlimit(pid, what, (soft, prlimit(pid, what)[1]))
    return lambda: prlimit(pid, what, before)

def deny_processes(tree):
    [spare] = wait_until(lambda: spares(tree))
    spare.kill()
    wait_until(lambda: not spares(tree))
    return limit(tree.pid(), RLIMIT_NPROC, 1)

def error_of(function, *args):
    try:
        function(*args)
    except SupervisorError as error:
        return error
    raise AssertionError("it did not fail")
"""


@pytest.fixture
def as_user(tmp_path):
    """Runs a script to a clean end, as a user whom the limits bind."""
    prefix = []
    if os.geteuid() == 0:
        user = 60_000 + os.getpid() % 5_000  # Limits count by user, so it is one of its own.
        # It must still read the interpreter, which may lie in root's home.
        caps = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        prefix = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *caps]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
            pytest.skip("this system lets root become no other user")
        os.chown(tmp_path, user, user)

    def run(source):
        command = [*prefix, sys.executable, "-c", PRELUDE + textwrap.dedent(source)]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "HERE": str(tmp_path)}
        subprocess.run(command, env=environment, check=True, timeout=150)

    return run


def test_without_processes_calls_fail_clearly_and_the_tree_recovers(as_user):
    as_user("""
        with spec.start("state", timeout=1) as tree:
            a, root = tree.proxy("a"), psutil.Process(tree.pid())
            a.add()
            before, lift = root.num_fds(), deny_processes(tree)
            os.kill(tree.pid("a"), 9)
            new = [tree.on_demand(Child(f"c{n}", Counter)) for n in range(39)]
            for error in in_threads(40, lambda n: error_of([a, *new][n].add)):
                assert "no process could be made" in str(error) and not error.maybe_applied, error
            assert isinstance(error_of(tree.start_child, Child("added", Counter)), StartError)
            assert tree.proxy("b").add() == 1
            assert [info.status for info in tree.which_children()] == ["waiting", "running"]
            wait_until(lambda: root.num_fds() <= before)
            lift()
            wait_until(lambda: child(tree, "a").status == "running")
            assert (a.add(), new[0].add(), tree.pid()) == (2, 1, root.pid)
    """)


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a user who has no other processes")
def test_no_supervisors_spare_keeps_anothers_child_from_starting(as_user):
    as_user("""
        class Member(Counter):
            def __init__(self, name):
                super().__init__()
        with Supervisor([Family(name, Member) for name in "ab"]).start("state") as tree:
            tree.proxy("a/x").add()
            root = psutil.Process(tree.pid())
            wait_until(lambda: len(root.children(recursive=True)) == 5)  # Two are spares.
            own = [p for p in psutil.process_iter(["uids"]) if p.info["uids"][0] == os.getuid()]
            limit(tree.pid("b"), RLIMIT_NPROC, sum(p.num_threads() for p in own))
            assert tree.proxy("b/x").add() == 1
            assert "b/x has to wait" in open("state/supervisor.log").read()
    """)


def test_a_first_start_without_processes_fails_clearly(as_user):
    as_user("""
        import sys
        sys.path.append(os.getcwd())
        note("no_forks.py", "from resource import *; setrlimit(RLIMIT_NPROC, (1, 1))")
        error = error_of(lambda: spec.start("state", timeout=1, preload=["no_forks"]))
        assert str(error).startswith("'a' cannot start: no process could be made"), error
    """)


def test_a_fork_that_fails_spends_no_restart_and_its_caller_waits(as_user):
    as_user("""
        with Supervisor([Child("a", Counter)], max_restarts=1).start("state", timeout=30) as tree:
            a, lift = tree.proxy("a"), deny_processes(tree)
            os.kill(tree.pid("a"), 9)
            call = ThreadPoolExecutor().submit(a.add)
            wait_until(lambda: "has to wait" in open("state/supervisor.log").read())
            let_pass(1)
            lift()
            assert (call.result(), child(tree, "a").restarts) == (1, 1)
    """)


@pytest.mark.parametrize(("descriptors", "threads", "count"), [(256, 8, 150), (64, 40, 60)])
def test_idle_children_make_room_when_descriptors_are_few(as_user, descriptors, threads, count):
    as_user(f"""
        setrlimit(RLIMIT_NOFILE, ({descriptors}, {descriptors}))
        with spec.start("state") as tree:
            root = tree.pid()
            def add(n):
                return tree.on_demand(Child(f"c{{n}}", Counter)).add()
            assert list(ThreadPoolExecutor({threads}).map(add, range({count}))) == [1] * {count}
            assert tree.pid() == root
    """)


@pytest.mark.early
def test_a_root_with_no_descriptor_free_keeps_callers_and_newcomers_waiting(as_user):
    as_user("""
        with spec.start("state", timeout=1) as tree:
            a, root, pool = tree.proxy("a"), tree.pid(), ThreadPoolExecutor()
            def is_free(fd):
                return not os.path.lexists(f"/proc/{root}/fd/{fd}")
            tree.pid("b")
            lift = limit(root, RLIMIT_NOFILE, next(filter(is_free, range(100))))
            others = [pool.submit(spec.start, "state") for _ in range(3)]
            let_pass(0.5)
            call = pool.submit(a.add)
            let_pass(5)  # Longer than any resending, or any patience with a silent root.
            lift()
            assert call.result() == 1
            assert {other.result().pid() for other in others} == {root}
    """)


@pytest.mark.parametrize("who", ["os.getpid()", "root"])
def test_calls_wait_while_too_many_descriptors_are_in_flight(as_user, who):
    as_user(f"""
        with spec.start("state", timeout=1) as tree:
            a, b, root, pid = tree.proxy("a"), tree.proxy("b"), tree.pid(), tree.pid("a")
            b.add()
            one, other = socket.socketpair()
            socket.send_fds(one, [b"x"], [0] * 200)
            limit({who}, RLIMIT_NOFILE, 100)
            call = ThreadPoolExecutor().submit(a.add)
            assert b.nap(0.3) == 2  # Long enough to look for its server, which it cannot.
            let_pass(2)
            assert not call.done()
            one.close(), other.close()
            assert (call.result(), tree.pid(), tree.pid("a")) == (1, root, pid)
    """)


def test_more_callers_than_descriptors_wait_for_busy_servers(as_user):
    as_user("""
        setrlimit(RLIMIT_NOFILE, (128, getrlimit(RLIMIT_NOFILE)[1]))
        with spec.start("state", timeout=60) as tree:
            a, pool = tree.proxy("a"), ThreadPoolExecutor(200)
            calls = [pool.submit(a.add_when, "word")]
            wait_until(lambda: notes("word"))
            calls += [pool.submit(a.add) for _ in range(199)]
            let_pass(2)
            note("word", "go")
            assert sorted(call.result() for call in calls) == list(range(1, 201))
    """)


class Tardy(Counter):
    def __init__(self, file):
        super().__init__()
        wait_until(lambda: notes(file))


def test_a_request_goes_when_its_caller_does(tree, diary):
    root, tardy = psutil.Process(tree.pid()), tree.on_demand(Child("t", Tardy, (diary,)))
    link = link_of(tardy)
    pipes = [complete(link.session.client.root().new_pipe(BLOCKING)) for _ in range(50)]
    for pipe in pipes:
        pipe.send(codec.dumps(messages.Connect("t", link.spec, create=True)))
    wait_until(lambda: len(tree.which_children()) == 3)
    held = root.num_fds()
    for pipe in pipes:
        pipe.close()
    wait_until(lambda: root.num_fds() <= held - 45)
    assert tree.which_children()[2].status == "starting"
    note(diary, "go")
    assert tardy.add() == 1
