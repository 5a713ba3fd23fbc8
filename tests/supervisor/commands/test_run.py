import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from supervisor._commands.relay import Tail
from supervisor._store import operator_log
from supervisor.errors import SupervisorError
from supervisor.tree import Child, Supervisor, running_pid
from tests.banking import Account, Bank
from tests.casting import Node
from tests.helpers import is_alive, let_pass, log_lines, wait_until
from tests.servers import notes

SLOW = "import pathlib, time\ndef slow(): pathlib.Path('slow').touch(); time.sleep(600)\n"


def family_of(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def replace_root(shell, harm=signal.SIGKILL):
    os.kill(root := wait_until(lambda: running_pid(shell.data)), harm)
    wait_until(lambda: running_pid(shell.data) not in (None, root))


@contextmanager
def load_and_kills(tree, work):
    """Gives a list of what `work` returned."""
    done, results, rng = threading.Event(), [], random.Random(1)

    def load():
        while not done.is_set():
            results.append(work(len(results)))

    def kill():
        while not done.wait(0.7):
            with suppress(SupervisorError, ProcessLookupError):
                pids = [tree.pid(), *(child.pid for child in tree.which_children() if child.pid)]
                os.kill(rng.choice(pids), signal.SIGKILL)

    with ThreadPoolExecutor(2) as threads:
        jobs = threads.submit(load), threads.submit(kill)
        try:
            yield results
        finally:
            done.set()
        for job in jobs:
            job.result()


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "to all", "to all, last first", "stop"])
def test_it_stops_cleanly(shell, how):
    before = "class A(Rogue):\n def on_stop(self): print('goodbye')"
    shell.write('Child("a", A)', before, "max_restarts=0")
    service = shell.serve()
    shell.connect().proxy("a").add()
    everyone = family_of(service)
    if how == "stop":
        shell("stop", "data")
    elif how.startswith("SIG"):
        service.send_signal(getattr(signal, how))
    else:
        service.send_signal(signal.SIGSTOP)  # So that it cannot answer before all have theirs.
        for process in everyone if how == "to all" else reversed(everyone):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        service.send_signal(signal.SIGCONT)
    assert service.wait(30) == 0 and running_pid(shell.data) is None
    assert "| a: goodbye" in shell.errors.read_text()


@pytest.mark.parametrize(
    "before",
    ["slow()", "class Rogue(Rogue):\n def on_start(self): slow()"],
    ids=["import", "start"],
)
def test_it_stops_during_a_start_that_hangs(shell, before):
    shell.write(before=SLOW + before)
    service = shell.serve()
    wait_until((shell.folder / "slow").exists)
    service.terminate()
    assert service.wait(30) == 0 and running_pid(shell.data) is None


@pytest.mark.parametrize("delay", [0, 0.03, 0.06, 0.1, 0.15, 0.25])
def test_it_stops_at_any_moment_of_its_start(shell, delay):
    shell.write(before="open('loaded', 'w').close()")
    service = shell.serve()
    wait_until((shell.folder / "loaded").exists)
    let_pass(delay)
    for process in family_of(service):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert service.wait(30) == 0 and "Traceback" not in shell.errors.read_text()


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_it_replaces_a_root_with_nobody_calling(shell, harm):
    shell.write()
    shell.serve("--timeout", 1, "--preload", "tests.servers", "--max-live", 4)
    shell.connect().proxy("a").add()
    replace_root(shell, harm)
    shell.await_error("died, and its children with it")


def test_it_fails_if_the_tree_gives_up(shell):
    shell.write(options="max_restarts=0")
    service = shell.serve()
    os.kill(shell.connect().pid("a"), signal.SIGKILL)
    assert service.wait(30) == 1 and "gave up" in notes(shell.errors)[-1]


@pytest.mark.parametrize("stderr", ["blocked", "broken", "closed"])
def test_a_useless_stderr_holds_nothing_up(shell, stderr):
    shell.write()
    closing = {"preexec_fn": lambda: (os.close(1), os.close(2))} if stderr == "closed" else {}
    service = shell.serve(stderr=subprocess.PIPE, **closing)
    if stderr == "broken":
        service.stderr.close()
    shell.connect().proxy("a").call(print, "chatter\n" * 10_000)
    replace_root(shell)
    root = running_pid(shell.data)
    service.send_signal(signal.SIGHUP)
    wait_until(lambda: running_pid(shell.data) not in (None, root))
    service.terminate()
    assert service.wait(30) == 0


def test_the_log_is_relayed_as_text_and_through_trimming(shell):
    shell.write()
    shell.serve()
    a = shell.connect().proxy("a")
    for number in range(3):
        a.call(print, f"{'x' * 99}\n" * 12_000 + f"\x1b[2J number {number}")
        shell.await_error(f"| a: \\x1b[2J number {number}")
    assert shell.errors.read_text().count("number") == 3
    assert (shell.data / "supervisor.log.1").exists()


def test_a_tail_gives_what_was_trimmed_before_it_looked(tmp_path):
    one, two, three = map(operator_log.line_of, ["one", "two", "three, which is long"])
    tail = Tail(log := tmp_path / "log")
    log.write_bytes(one + b"half")
    assert tail.read() == one
    log.write_bytes(three), (tmp_path / "log.1").write_bytes(one + two)
    assert (tail.read(), tail.read()) == (two + three, b"")


def test_a_tail_finds_its_place_in_output_that_has_no_time(tmp_path):
    tail, lines = Tail(log := tmp_path / "log"), [b"%99d\n" % number for number in range(9)]
    log.write_bytes(b"".join(lines[:5]))
    assert tail.read() == b"".join(lines[:5])
    log.write_bytes(b""), (tmp_path / "log.1").write_bytes(b"".join(lines))
    assert tail.read() == b"".join(lines[5:])


def test_sighup_deploys_under_load_and_kills(shell):
    version = "class A(Rogue):\n def version(self): return {}".format
    shell.write('Child("a", A)', version(0))
    service = shell.serve()
    a = (tree := shell.connect()).proxy("a")
    with load_and_kills(tree, lambda _: a.add()) as replies:
        for number in 1, 2, 3:
            children = f'Child("a", A), Child("new{number}", Counter)'
            earlier = [f"new{old}" for old in range(1, number)]
            shell.write(children, version(number), f"retired={earlier}")
            service.send_signal(signal.SIGHUP)
            shell.await_error("supervisor: deployed", number)
            assert (a.version(), tree.proxy(f"new{number}").add()) == (number, 1)
    assert replies == list(range(1, a.value() + 1))
    replace_root(shell)
    assert [child.path for child in tree.which_children()] == ["a", "new3"]


def test_a_deploy_follows_the_link_that_it_was_started_in(shell):
    for number in "12":
        (release := shell.folder / f"release{number}").mkdir()
        shell.write('Child("a", A)', f"class A(Rogue):\n def version(self): return {number}")
        (shell.folder / "shop.py").rename(release / "shop.py")
        (release / "venv").symlink_to(sys.prefix)
    (current := shell.folder / "current").symlink_to("release1")
    python = os.path.join("venv", os.path.relpath(sys.executable, sys.prefix))
    command = [python, "-m", "supervisor", "run", "shop:spec", shell.data]
    options = {"cwd": current, "env": shell.options["env"] | {"PWD": str(current)}}
    with open(shell.errors, "w") as errors:
        shell.started.append(service := subprocess.Popen(command, stderr=errors, **options))
    assert (a := shell.connect().proxy("a")).version() == 1
    current.unlink(), current.symlink_to(release)
    service.send_signal(signal.SIGHUP)
    shell.await_error(f"supervisor: deployed shop:spec from {release}")
    assert a.version() == 2
    assert os.path.samefile(a.call(lambda: os.path.dirname(sys.prefix)), release)
    current.unlink(), current.symlink_to("release1")  # Without a deploy, this changes nothing.
    replace_root(shell)
    assert a.version() == 2


def test_sighup_is_harmless_during_each_of_its_imports(shell):
    (shell.folder / "site").mkdir()
    (shell.folder / "site/sitecustomize.py").write_text("""
import os, sys
def hang_up(event, args):
    if event == "exec" and getattr(args[0], "co_filename", "").endswith("/supervisor/__init__.py"):
        begun.append(True)
    if event == "import" and begun:
        os.kill(os.getpid(), 1)
if "run" in sys.orig_argv:
    begun = []
    sys.modules.pop("signal", None), sys.modules.pop("pkgutil", None)
    sys.addaudithook(hang_up)
""")
    shell.options["env"]["PYTHONPATH"] += f":{shell.folder / 'site'}"
    shell.write()
    service = shell.serve()
    wait_until(lambda: service.poll() is not None or running_pid(shell.data))
    assert service.poll() is None and shell.connect().proxy("a").add() == 1


def test_sighup_refuses_code_that_a_sleeping_member_does_not_fit(shell):
    family, imports = 'Family("f", A)', "from supervisor.tree import Family\n"
    shell.write(family, imports + "class A(Rogue):\n def __init__(self, _): super().__init__()")
    service = shell.serve()
    (tree := shell.connect()).proxy("f/ann").add()
    tree.sleep_child("f/ann")
    root = tree.pid()
    shell.write(family, imports + "class A(Rogue):\n __init__ = lambda *_: None")
    service.send_signal(signal.SIGHUP)
    shell.await_error("the deploy failed: 'f/ann' cannot start: AttributeError")
    assert tree.pid() == root


def test_a_failed_deploy_is_reported_and_the_old_processes_serve_on(shell):
    shell.write()
    service = shell.serve()
    pid = (tree := shell.connect()).pid("a")
    for broken, said in [
        ({"before": "def ("}, "cannot load shop:spec: SyntaxError"),
        ({"before": "import os; os._exit(0)"}, "its process died"),
        ({"children": 'Child("a", Rogue, (1,))'}, "'a' cannot start: TypeError"),
    ]:
        shell.write(**broken)
        service.send_signal(signal.SIGHUP)
        shell.await_error(f"the deploy failed: {said}")
    assert (tree.pid("a"), tree.proxy("a").add()) == (pid, 1)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_deploy_does_not_outlive_it(shell, ending):
    shell.write()
    service = shell.serve()
    shell.connect().pid("a")
    shell.write(before=SLOW + "class Rogue(Rogue):\n def __init__(self): slow()")
    service.send_signal(signal.SIGHUP)
    wait_until((shell.folder / "slow").exists)
    everyone = family_of(service)
    service.send_signal(ending)
    assert service.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    wait_until(lambda: not any(is_alive(process.pid) for process in everyone))


def test_a_backup_under_load_and_kills_opens_whole(shell, supervised, faults):
    names = {"ann": Account, "bank": Bank, "bob": Account, "from": Node, "to": Node}
    shell.write(", ".join(f"Child({name!r}, {cls.__name__})" for name, cls in names.items()))
    shell.serve("--preload", "shop")
    (tree := shell.connect()).proxy("ann").deposit(10**6)
    bank, sender = tree.proxy("bank"), tree.proxy("from")
    with load_and_kills(tree, lambda n: (bank.transfer(1), sender.send("to", n))) as done:
        for number in range(2):
            wait_until(lambda count=len(done): len(done) > count + 20)  # noqa: B008
            assert shell("backup", "data", number).endswith(": 5.\n")
    assert "exists" in shell.refusal("backup", "data", 0)
    spec = Supervisor([Child(*pair) for pair in names.items()])
    for number in range(2):
        with supervised(spec, shell.folder / str(number)) as copy:
            faults.settle(copy)
            count = copy.proxy("bank").count()
            assert copy.proxy("bob").balance() == 10**6 - copy.proxy("ann").balance() == count > 0
            sent = sum(len(r.get("casts", ())) for r in log_lines(copy.directory / "from.jsonl"))
            assert copy.proxy("to").items() == list(range(sent))


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for PID 1 as a subreaper")
def test_as_init_it_reaps_orphans_and_passes_on_signals_and_the_status(program):
    source = """
        import ctypes, signal, subprocess, sys
        from supervisor._commands.signals import fork_under_init
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
        fork_under_init()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        subprocess.run("true & echo $!", shell=True)
        sys.exit(signal.sigwait({signal.SIGTERM}))
    """
    orphan = int((init := program(source)).stdout.readline())
    wait_until(lambda: not psutil.pid_exists(orphan))
    init.terminate()
    assert init.wait(30) == signal.SIGTERM


def test_a_deploy_names_the_children_that_did_not_come_up(shell):
    children = (
        'Child("a", A), Supervisor([Child("b", A)], name="n"), Child("c", Rogue), Child("d", A)'
    )
    shell.write(children, "class A(Rogue): pass")
    service = shell.serve()
    (tree := shell.connect()).pid("d"), tree.terminate_child("d")
    shell.write(children, "class A(Rogue):\n def on_start(self): raise OSError('no db')")
    service.send_signal(signal.SIGHUP)
    shell.await_error("\nsupervisor: ")
    (outcome,) = [line for line in notes(shell.errors) if line.startswith("supervisor: ")]
    assert "failed" in outcome and "'a', 'n/b' did not come up" in outcome and "no db" in outcome
    shell.write(children, "class A(Rogue): pass")
    service.send_signal(signal.SIGHUP)
    shell.await_error("supervisor: deployed")


def test_a_guest_waits_for_a_new_root_whose_preload_outlasts_the_timeout(shell):
    shell.write(), (heavy := shell.folder / "heavy.py").touch()
    service = shell.serve("--timeout", 1, "--preload", "heavy")
    (a := shell.connect().proxy("a")).add()
    heavy.write_text(
        "import os, time\nfrom supervisor.tree import running_pid\n"
        "if not running_pid('data'):\n"  # Not in the gate.
        "    open('importing', 'w').close()\n"
        "    while not os.path.exists('go'): time.sleep(0.01)\n"
    )
    service.send_signal(signal.SIGHUP)
    wait_until((shell.folder / "importing").exists)
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(a.add)
        let_pass(2)
        (shell.folder / "go").touch()
        assert reply.result(30) == 2


def test_a_deploy_that_makes_the_tree_give_up_is_no_success(shell):
    shell.write(options="max_restarts=0")
    service = shell.serve()
    shell.connect().pid("a")
    failing = "class Rogue(Rogue):\n def on_start(self): raise OSError('no db')"
    shell.write(before=failing, options="max_restarts=0")
    service.send_signal(signal.SIGHUP)
    assert service.wait(30) == 1
    said = shell.errors.read_text()
    assert "gave up" in said and "supervisor: deployed" not in said
