"""Promises 3 to 6 and 12: what comes back, what ends, and who gets in."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from supervisor._calling import launch
from supervisor.errors import LogGone, NotRunning, StartError
from supervisor.tree import Child, Supervisor, running_pid
from tests.conftest import ROOT
from tests.helpers import child, in_threads, is_alive, let_pass, restarted, spares, wait_until
from tests.servers import Counter, Diarist, Rogue, note, notes, wait_for_ever

OPEN = """
import os, sys
from supervisor.tree import Child, Supervisor
from tests.servers import Rogue
spec = Supervisor([Child("a", Rogue), Child("b", Rogue)])
"""
HOLD = f"""{OPEN}
tree = spec.start(sys.argv[1])
print(tree.pid(), tree.pid("a"), tree.pid("b"))
for line in sys.stdin:
    try:
        print(eval(line))
    except Exception as error:
        print(type(error).__name__)
"""


def pids(program):
    return [int(word) for word in program.stdout.readline().split()]


def ask(program, expression):
    print(expression, file=program.stdin, flush=True)
    return program.stdout.readline().strip()


def test_a_killed_child_comes_back_unasked_and_alone(tree, a, faults):
    a.add(3)
    sibling = tree.pid("b")
    new = restarted(tree, "a", faults.kill(a))
    assert psutil.Process(new).ppid() == tree.pid()
    assert (a.value(), tree.pid("b")) == (3, sibling)


def test_no_number_of_kills_exhausts_a_child(tree, a):
    seen = set()
    for count in range(1, 101):
        seen.add(pid := tree.pid("a"))
        os.kill(pid, signal.SIGKILL)
        assert a.add() == count
    assert len(seen) == child(tree, "a").restarts == 100


def test_a_pid_is_never_that_of_a_process_just_killed(tree, a):
    for path in ["a"] * 5 + [""] * 3:
        os.kill(pid := tree.pid(path), signal.SIGKILL)
        assert tree.pid(path) != pid


def test_children_die_with_their_supervisor_even_frozen_or_busy_ones(tree, a, faults):
    a.add()
    family = [faults.freeze(a), tree.pid("b"), tree.start_child(Child("f", wait_for_ever))]
    os.kill(root := tree.pid(), signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, family)), 10)
    assert a.add() == 2
    assert tree.pid() != root


def test_a_frozen_supervisor_is_replaced_by_a_caller(supervised, spec, faults):
    tree = supervised(spec, timeout=0.5)
    a = tree.proxy("a")
    a.add()
    faults.freeze(a)
    root = faults.freeze(tree)
    assert a.add() == 2
    assert not is_alive(root)


def test_a_frozen_supervisor_is_replaced_by_a_newcomer(tree, spec, supervised, faults):
    root = faults.freeze(tree)
    assert supervised(spec, tree.directory, timeout=0.5).pid() == tree.pid() != root


def test_closing_ends_even_a_frozen_tree(supervised, spec, faults):
    tree = supervised(spec, timeout=0.5)
    root = faults.freeze(tree)
    tree.close()
    assert not psutil.pid_exists(root)


def test_the_last_close_returns_once_all_has_ended(spec, tmp_path):
    first, second = spec.start(tmp_path), spec.start(tmp_path)
    family = [first.pid(), first.pid("a"), first.pid("b")]
    a = first.proxy("a")
    first.close()
    assert second.proxy("a").add() == 1
    assert second.pid() == running_pid(tmp_path) == family[0]
    with pytest.raises(NotRunning, match="closed.*did not take effect"):
        a.add()
    second.close()
    second.close()
    assert not any(map(is_alive, family))
    assert running_pid(tmp_path) is None


def test_programs_that_come_and_go_do_not_disturb_one_that_stays(tree, spec):
    root = tree.pid()
    for _ in range(1000):
        spec.start(tree.directory).close()
    assert tree.pid() == root


@pytest.mark.parametrize("end", ["exits", "is killed"])
def test_the_tree_ends_with_its_owner(program, tmp_path, end):
    owner = program(HOLD, tmp_path / "state")
    family = pids(owner)
    os.kill(family[1], signal.SIGSTOP)
    owner.stdin.close() if end == "exits" else owner.kill()
    wait_until(lambda: not any(map(is_alive, family)))


def test_the_tree_outlives_its_launcher_while_another_program_has_it(program, spec, tmp_path):
    owner = program(HOLD, tmp_path / "state")
    root, *_ = pids(owner)
    with spec.start(tmp_path / "state") as tree:
        owner.kill()
        assert owner.stdout.read() == ""  # The tree does not keep the launcher's output open.
        assert (tree.proxy("a").add(), tree.pid()) == (1, root)
    assert not is_alive(root)


def test_programs_that_race_to_open_a_directory_share_one_tree(program, tmp_path):
    source = HOLD.replace("tree = ", "print(); input(); tree = ")
    racers = [program(source, tmp_path / "state") for _ in range(5)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    assert len({tuple(pids(racer)) for racer in racers}) == 1
    assert [ask(racer, "tree.proxy('a').add()") for racer in racers] == list("12345")


def test_programs_that_arrive_as_a_tree_ends_start_another(spec, tmp_path):
    def visit(_):
        for _ in range(8):
            with spec.start(tmp_path) as tree:
                tree.proxy("a").add()

    in_threads(3, visit)
    with spec.start(tmp_path) as tree:
        assert tree.proxy("a").value() == 24


def test_a_tree_outlives_the_thread_that_started_it(supervised, spec):
    trees = []
    thread = threading.Thread(target=lambda: trees.append((t := supervised(spec), t.pid("a"))))
    thread.start()
    thread.join()
    tree, pid = trees[0]
    assert (tree.proxy("a").add(), tree.pid("a")) == (1, pid)


def test_a_server_that_uses_its_tree_does_not_keep_it_alive(tree, a):
    assert a.relay("b", "add") == 1
    root = tree.pid()
    tree.close()
    assert not psutil.pid_exists(root)


def test_stop_ends_the_tree_for_every_program(tree, program):
    other = program(HOLD, tree.directory)
    family = pids(other)
    tree.stop()
    assert not any(map(is_alive, family))
    assert ask(other, "tree.proxy('a').add()") == "NotRunning"
    assert running_pid(tree.directory) is None


def test_restart_loads_new_code_and_other_programs_carry_on(tmp_path, monkeypatch, program):
    module = tmp_path / "versioned.py"
    source = (
        "from tests.servers import Rogue as Base\nclass Rogue(Base):\n def version(self): return "
    )
    module.write_text(source + "1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    cls = __import__("versioned").Rogue
    spec = Supervisor([Child("a", cls), Child("b", cls)])
    with spec.start(tmp_path / "state", preload=["versioned"]) as tree:
        other = program(HOLD, tree.directory)
        family = pids(other)
        assert ask(other, "(a := tree.proxy('a')).add()") == "1"
        module.write_text(source + "2")
        tree.restart()
        assert not any(map(is_alive, family))
        assert ask(other, "a.add(), a.version()") == "(2, 2)"


def test_a_different_tree_cannot_join_and_is_told_why(supervised):
    tree = supervised(Supervisor([Child("a", Counter), Child("f", Rogue)]))
    other = Supervisor([Child("a", Rogue), Child("c", Counter, args=(1, "x"))])
    with pytest.raises(StartError) as caught:
        other.start(tree.directory)
    assert str(caught.value).partition(": ")[2].split("; ") == [
        "'a' is Counter() there and Rogue() here",
        "'f' is Rogue() there and absent here",
        "'c' is absent there and Counter(1, 'x') here",
    ]


def test_a_log_has_one_writer_even_if_every_other_file_is_deleted(tree, a, spec):
    a.add()
    a.call(lambda path: open(path).close(), tree.directory / "a.jsonl")  # Would drop a lockf.
    shutil.rmtree(tree.directory / ".supervisor")
    (tree.directory / "supervisor.log").unlink()
    with pytest.raises(StartError, match="locked by another writer"):
        spec.start(tree.directory).close()
    assert a.add() == 2


@pytest.mark.parametrize("end", ["child killed", "root killed", "both killed", "closed"])
def test_a_childs_own_processes_end_with_it(tree, a, end):
    family = a.spawn()
    victims = {"child killed": ["a"], "root killed": [""], "both killed": ["a", ""]}.get(end, [])
    for pid in [tree.pid(path) for path in victims]:
        os.kill(pid, signal.SIGKILL)
    if end == "closed":
        tree.close()
    wait_until(lambda: not any(map(is_alive, family)), 10)


def test_files_are_private_and_nothing_listens_on_the_network(tmp_path):
    before = os.umask(0)
    try:
        tree = Supervisor([Supervisor([Child("a", Counter)], name="n")]).start(tmp_path / "x" / "y")
    finally:
        os.umask(before)
    with tree:
        tree.proxy("n/a").add()
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
        assert {"a.jsonl", "socket", "supervisor.log", "x"} <= set(modes)
        assert set(modes.values()) == {0o600, 0o700}
        for path in "", "n", "n/a":
            assert psutil.Process(tree.pid(path)).net_connections("inet") == []


def test_a_run_folder_of_another_user_is_refused(spec, tmp_path, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: os.getuid() + 1)
    with pytest.raises(StartError, match="belongs to another user"):
        spec.start(tmp_path)


def test_a_directory_may_be_deep_and_the_program_may_leave_it(spec, tmp_path, monkeypatch, faults):
    monkeypatch.chdir(tmp_path)
    with spec.start("/".join(["a deep folder" * 5] * 6)) as tree:
        a = tree.proxy("a")
        a.add()
        monkeypatch.chdir("/")
        faults.kill(tree)
        assert a.add() == 2


def test_a_child_holds_no_descriptor_of_its_siblings(supervised):
    tree = supervised(Supervisor([Child(f"c{n}", Counter) for n in range(20)]))
    assert len({psutil.Process(info.pid).num_fds() for info in tree.which_children()}) == 1


def test_ctrl_c_and_odd_signal_settings_of_the_launcher_do_not_reach_the_tree(run, tmp_path):
    source = f"""{OPEN}
import signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGINT, lambda *_: None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM])
with spec.start("state") as tree:
    a, root = tree.proxy("a"), tree.pid()
    a.add()
    os.killpg(0, signal.SIGINT)
    os.kill(tree.pid("a"), signal.SIGKILL)
    tree.pid("a")
    print(a.add(), tree.pid() == root, tree.which_children()[0].last_exit)
"""
    assert run(source, start_new_session=True) == "2 True killed by SIGKILL"


@pytest.mark.parametrize("end", ["close", "stop"])
def test_a_program_that_slept_through_a_roots_death_still_counts(
    tree, spec, supervised, faults, end
):
    idle = supervised(spec, tree.directory)
    a = idle.proxy("a")
    faults.kill(tree)
    root = tree.pid()
    getattr(tree, end)()
    if end == "close":
        assert is_alive(root)
    else:
        with pytest.raises(NotRunning, match="stopped"):
            a.add()
    idle.close()
    assert not is_alive(root)


def test_a_fork_does_not_revive_a_stopped_tree(run):
    source = f"""{OPEN}
tree = spec.start("state")
a, (read, write) = tree.proxy("a"), os.pipe()
if os.fork() == 0:
    os.read(read, 1)
    try:
        a.add()
    except Exception as error:
        print(error)
    os._exit(0)
tree.stop()
os.write(write, b"x")
os.wait()
"""
    assert run(source).startswith("the tree was stopped")


@pytest.mark.parametrize("sent", ["SIGTERM", "SIGSTOP"])
def test_a_signal_in_a_childs_first_moment_hurts_only_that_child(spec, tmp_path, monkeypatch, sent):
    flag = tmp_path / "flag"
    (tmp_path / f"early_{sent}.py").write_text(f"""
import os, signal
def strike():
    if os.path.exists({str(flag)!r}):
        os.rename({str(flag)!r}, f"{flag}.{{os.getpid()}}")
        os.kill(os.getpid(), signal.{sent})
os.register_at_fork(after_in_child=strike)
""")
    monkeypatch.syspath_prepend(tmp_path)
    with spec.start(tmp_path / "state", preload=[f"early_{sent}"]) as tree:
        root, sibling = tree.pid(), tree.pid("b")
        wait_until(lambda: spares(tree))
        flag.touch()
        os.kill(tree.pid("a"), signal.SIGKILL)  # The fork that replaces the spare is struck.
        new = int(wait_until(lambda: next(tmp_path.glob("flag.*"), None)).suffix[1:])
        if sent == "SIGTERM":
            assert (tree.proxy("a").add(), tree.pid(), tree.pid("b")) == (1, root, sibling)
        else:
            wait_until(lambda: psutil.Process(new).status() == psutil.STATUS_STOPPED)
            wait_until(lambda: os.getpgid(new) == new)
            os.kill(root, signal.SIGKILL)
            wait_until(lambda: not is_alive(new) and not is_alive(sibling))


def test_ctrl_c_at_any_moment_leaves_the_tree_usable_from_other_threads(run):
    source = f"""{OPEN}
import random, signal, threading
def interrupt(*_):
    if armed: raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
sys.unraisablehook = lambda _: None
with spec.start("state") as tree:
    for number in range(1000):
        try:
            armed = True
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 5e-4))
            assert tree.proxy("a").echo(number) == number
            armed = False
        except KeyboardInterrupt:
            armed = False
    thread = threading.Thread(target=lambda: print(tree.proxy("a").add()))
    thread.start()
    thread.join()
"""
    assert run(source) == "1"


def test_a_newcomer_joins_an_open_tree_that_has_lost_its_root(tree, spec, supervised, faults, log):
    log.unlink()
    faults.kill(tree)
    with pytest.raises(StartError, match="another tree.*'a' is Rogue.. there and absent here"):
        Supervisor().start(tree.directory)
    newcomer = supervised(spec, tree.directory)
    with pytest.raises(LogGone):
        newcomer.proxy("a").value()
    assert tree.proxy("b").add() == 1


def test_a_stop_holds_for_a_program_that_was_about_to_launch_a_root(
    tree, a, spec, supervised, faults, monkeypatch
):
    other, take = supervised(spec, tree.directory), launch.launch_root

    def overtaken(*args):
        monkeypatch.setattr(launch, "launch_root", take)
        other.stop()
        return take(*args)

    faults.kill(tree)
    monkeypatch.setattr(launch, "launch_root", overtaken)
    with pytest.raises(NotRunning, match="stopped"):
        a.add()
    assert running_pid(tree.directory) is None


def test_a_dropped_proxy_lets_go_without_the_garbage_collector(run):
    source = f"""{OPEN}
import gc
from supervisor.tree import running_pid
gc.disable()
a = spec.start("state").proxy("a")
a.nap(0.3)
del a
print(running_pid("state"))
"""
    assert run(source) == "None"


def test_a_program_that_arrives_as_the_root_is_terminated_gets_the_next(supervised, diary):
    class Lingers(Counter):
        def on_stop(self):
            note(diary, "stopping")
            let_pass(0.5)

    spec = Supervisor([Child("a", Lingers)])
    tree = supervised(spec)
    os.kill(root := tree.pid(), signal.SIGTERM)
    wait_until(lambda: notes(diary))
    supervised(spec, tree.directory)
    assert running_pid(tree.directory) not in (None, root)


def test_programs_may_restart_a_tree_at_the_same_time(tree, spec, supervised):
    others = [supervised(spec, tree.directory) for _ in range(3)]
    in_threads(3, lambda n: [others[n].restart() for _ in range(3)])
    assert tree.proxy("a").add() == 1


def test_the_same_script_replaces_a_root_that_died_after_a_restart(program, tmp_path):
    source = """
        import os, sys
        from supervisor.server import Server
        from supervisor.tree import Child, Supervisor
        class Own(Server):
            def ping(self): return "pong"
        tree = Supervisor([Child("a", Own)]).start("state")
        if sys.argv[1:]:
            tree.restart(), os.kill(tree.pid(), 9), print(), input()
        print(tree.proxy("a").ping())
    """
    program(source, "first").stdout.readline()
    again = [sys.executable, tmp_path / "program0.py"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output(again, cwd=tmp_path, env=env, text=True) == "pong\n"


def test_the_last_close_waits_though_the_directory_was_moved(spec, tmp_path):
    with spec.start(tmp_path / "here") as tree:
        family = [tree.pid(), tree.pid("a")]
        (tmp_path / "here").rename(tmp_path / "there")
    assert not any(map(is_alive, family))


@pytest.mark.parametrize("everyone", [False, True])
def test_sigterm_lets_a_server_finish_its_call_and_run_on_stop(supervised, diary, everyone):
    tree = supervised(Supervisor([Child("a", Diarist, (diary, "a"), restart="transient")]))
    a, pid = tree.proxy("a"), tree.pid("a")
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.add_when, f"{diary}.call")
        wait_until(lambda: notes(f"{diary}.call"))
        for victim in [pid, tree.pid()] if everyone else [pid]:
            os.kill(victim, signal.SIGTERM)
        note(f"{diary}.call", "go")
        assert call.result() == 1
    wait_until(lambda: not is_alive(pid))
    assert (a.value(), notes(f"{diary}.call")) == (1, ["begun", "go"])
    assert notes(diary) == ["start a", "stop a", "start a"]
    assert everyone or child(tree, "a").last_exit == "killed by SIGTERM"
