"""Running code is never replaced by older or broken code."""

import os
import signal

import pytest

from supervisor._calling import connection
from supervisor._core import policy
from supervisor.errors import StartError, StartOnDamagedLog
from supervisor.tree import Child, Supervisor, running_pid
from tests.helpers import is_alive, wait_until
from tests.servers import Counter, Diarist, Rogue, note, notes

APP = """
import os, time
from tests.servers import Rogue, note
class App(Rogue):
    def version(self):
        return {version}
"""
PROGRAM = """
import os, sys
sys.dont_write_bytecode = True
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
sys.path.insert(0, sys.argv[1])
from app import App
from supervisor.tree import Child, Supervisor
spec = Supervisor([Child("a", App), Supervisor([Child("b", App)], name="n")])
for line in sys.stdin:
    try:
        print(eval(line))
    except Exception as error:
        print(type(error).__name__, str(error).splitlines()[0])
"""
OPEN = "(tree := spec.start('state', timeout=1)) and (a := tree.proxy('a')).version()"


@pytest.fixture
def release(tmp_path, program):
    """Starts a program of that release, and returns a way to have it evaluate expressions."""

    def start(version):
        (folder := tmp_path / f"release{version}").mkdir(exist_ok=True)
        (folder / "app.py").write_text(APP.format(version=version))
        process = program(PROGRAM, folder)

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert ask("1") == "1"
        ask.app, ask.process = folder / "app.py", process
        return ask

    return start


@pytest.fixture
def kill_root(tmp_path):
    def kill():
        os.kill(pid := running_pid(tmp_path / "state"), signal.SIGKILL)
        wait_until(lambda: not is_alive(pid) and running_pid(tmp_path / "state") is None)

    return kill


@pytest.mark.parametrize("restarter", ["stays", "has left"])
def test_an_older_program_launches_the_newest_code(release, kill_root, restarter):
    one, two = release(1), release(2)
    assert (one(OPEN), two(OPEN), two("tree.restart()")) == ("1", "1", "None")
    if restarter == "has left":
        two("tree.close()")
    for _ in range(2):
        kill_root()
        assert one("a.version()") == "2"


@pytest.mark.parametrize("missed", ["a second restart", "a restart with no root", "all"])
def test_a_program_that_missed_the_newest_code_launches_nothing(release, kill_root, missed):
    one, two, three = release(1), release(2), release(3)
    two(OPEN), three(OPEN)
    if missed != "all":
        one(OPEN)
    two("tree.restart()") if missed == "a second restart" else kill_root()
    assert three("tree.restart(), a.version()") == "(None, 3)"
    kill_root()
    call = OPEN if missed == "all" else "a.version()"
    assert one(call).startswith("StartError the tree in")
    assert (three("a.version()"), one(call)) == ("3", "3")
    kill_root()
    assert one("a.version()") == "3"


def test_a_rollback_is_the_newest_code(release, kill_root):
    one, two = release(1), release(2)
    one(OPEN), two(OPEN), two("tree.restart()"), one("a.version()"), one("tree.restart()")
    kill_root()
    assert two("a.version()") == "1"


def test_a_fork_of_an_older_program_launches_no_older_code(release, kill_root):
    one, two = release(1), release(2)
    one(OPEN), two(OPEN), two("tree.restart()")
    kill_root()
    call = "exec('try: a.add()\\nfinally: os._exit(0)')"
    fork = f"os.waitpid(pid, 0)[1] if (pid := os.fork()) else {call}"
    assert (one(fork), two("a.version(), a.value()")) == ("0", "(2, 0)")


def test_an_interrupted_restart_leaves_a_launch_that_is_allowed(tree, a, faults, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.syspath_prepend("/a newer release")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(connection.Connection, "new_pipe", interrupt)
        tree.restart()
    faults.kill(tree)
    assert a.add() == 1


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("def (", "SyntaxError"),
        ("del App", "AttributeError"),
        ("App.apply = lambda self, event: event['renamed']", "KeyError"),
        ("App.__init__ = lambda self: 1 / 0", "ZeroDivisionError"),
        ("App.apply = lambda self, event: self.tree.proxy('a').add()", "must not call servers"),
        ("os._exit(3)", "exited with code 3"),
        ("raise SystemExit", "SystemExit"),
    ],
)
def test_a_restart_onto_broken_code_stops_nothing(release, kill_root, flaw, cause):
    one, two = release(1), release(2)
    one(OPEN), two(OPEN), one("tree.proxy('n/b').add()")
    family = "tree.pid(), tree.pid('a'), tree.pid('n/b')"
    before = one(family)
    note(two.app, flaw)
    error = two("tree.restart()")
    assert error.startswith("StartError") and cause in error
    assert one(family) == before
    kill_root()
    assert two("a.version(), a.value()") == "(1, 0)"


def test_the_gate_ends_with_the_program_that_began_it(release, tmp_path):
    one = release(1)
    one(OPEN)
    note(one.app, "note('gate', os.getpid()); time.sleep(600)")
    print("tree.restart()", file=one.process.stdin, flush=True)
    (pid,) = wait_until(lambda: notes(tmp_path / "gate"))
    one.process.kill()
    wait_until(lambda: not is_alive(int(pid)))


class Slow(Counter):
    """Takes as long over each event as a file says."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def apply(self, event):
        import time

        time.sleep(sum(map(float, notes(self.file))))


def test_the_gate_is_limited_by_silence_and_not_by_length(supervised, diary, monkeypatch):
    tree = supervised(Supervisor([Child("a", Slow, (diary,), timeout=2)]))
    for _ in range(25):
        tree.proxy("a").add()
    monkeypatch.setattr(policy, "start_limit", lambda _: 2.0)
    note(diary, 0.1)
    tree.restart()
    root = tree.pid()
    note(diary, 600)
    with pytest.raises(StartError, match="'a' cannot start: it made no progress"):
        tree.restart()
    assert tree.pid() == root


def test_the_gate_runs_no_hook_and_writes_to_no_log(supervised, diary):
    tree = supervised(Supervisor([Child("a", Diarist, (diary, "a")), Child("b", Rogue)]))
    with open(tree.directory / "a.jsonl", "a") as log:
        log.write('{"torn')
    with open(tree.directory / "b.jsonl", "a") as log:
        log.write("junk\njunk\n")
    before = {file: file.read_bytes() for file in tree.directory.glob("[ab].*")}
    with pytest.raises(StartOnDamagedLog, match="'b' cannot start"):
        tree.restart()
    assert {file: file.read_bytes() for file in tree.directory.glob("[ab].*")} == before
    assert notes(diary) == ["start a"]


class Loner(Counter):
    instances = 0

    def __init__(self):
        super().__init__()
        Loner.instances += 1
        assert Loner.instances == 1
        self.root = self.tree.pid()

    def restart_tree(self):
        self.tree.restart()


def test_the_gate_gives_each_child_a_process_and_its_tree_and_a_child_may_begin_one(supervised):
    tree = supervised(Supervisor([Child("a", Loner), Child("b", Loner)]))
    root = tree.pid()
    tree.proxy("a").restart_tree()
    wait_until(lambda: not is_alive(root))
    assert tree.proxy("b").add() == 1


@pytest.mark.parametrize("how", ["start_child", "on_demand"])
def test_the_gate_loads_the_code_of_children_that_are_not_listed(tree, tmp_path, monkeypatch, how):
    (module := tmp_path / f"{how}_app.py").write_text(APP.format(version=1))
    monkeypatch.syspath_prepend(tmp_path)
    getattr(tree, how)(Child("extra", __import__(module.stem).App))
    module.write_text("def (")
    with pytest.raises(StartError, match="'extra' cannot start: SyntaxError"):
        tree.restart()
