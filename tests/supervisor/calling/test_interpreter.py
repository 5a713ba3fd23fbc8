"""A tree works wherever Python runs, or says why it cannot."""

import os
import pickle
import subprocess
import sys

import pytest

from supervisor._os import system
from supervisor.errors import StartError
from supervisor.tree import Child, Supervisor, this_tree
from tests.conftest import ROOT
from tests.servers import Rogue

OPEN = """
import os, sys
from supervisor.tree import Child, Supervisor
from tests.servers import Rogue
spec = Supervisor([Child("a", Rogue), Child("b", Rogue)])
"""


def add_to_b():
    with this_tree() as tree:
        return tree.proxy("b").add()


def test_a_child_may_close_its_tree_and_use_it_again(a):
    assert [a.call(add_to_b), a.call(add_to_b), a.relay("b", "add")] == [1, 2, 3]


def test_a_pickled_proxy_keeps_its_class(a):
    with pytest.raises(AttributeError):
        _ = pickle.loads(pickle.dumps(a)).count
    assert a.call(hasattr, a, "count") is False


def test_a_proxy_travels_without_a_class_that_cannot(tree, a, run):
    class Local(Rogue):
        pass

    assert pickle.loads(pickle.dumps(tree.proxy("b", Local))).add() == 1
    source = f"""{OPEN}
class Script(Rogue): pass
tree = spec.start(sys.argv[1])
print(tree.proxy("a").call(lambda b: b.add(), tree.proxy("b", Script)))
"""
    assert run(source, tree.directory) == "2"


def test_children_run_with_the_launchers_options(tmp_path):
    source = f"""{OPEN}
def options():
    import sys
    return sys.flags.optimize, sys.flags.utf8_mode, sys.warnoptions, sys._xoptions
with spec.start(sys.argv[1]) as tree:
    tree.restart()
    sys.exit(tree.proxy("a").call(options) != options())
"""
    flags = ["-OO", "-X", "utf8", "-X", "int_max_str_digits=5000", "-W", "ignore::UserWarning"]
    subprocess.run([sys.executable, *flags, "-c", source, tmp_path], cwd=ROOT, check=True)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_program_may_be_patched_by_gevent(run, when):
    pytest.importorskip("gevent")
    source = f"""
{"import scorecards.keeper" if when == "after" else ""}
import gevent.monkey
gevent.monkey.patch_all()
import os, subprocess
from scorecards.keeper import Scorekeeper
with Scorekeeper("cards") as keeper:
    card = keeper.new_card("ann", "yatzy")
    subprocess.run(["true"])
    os.kill(keeper.supervisor_pid, 9)
    gevent.joinall([gevent.spawn(keeper.new_card, name, "yatzy") for name in "bcd"])
    keeper.restart()
    print(card.register("ones", 3), len(keeper.cards()))
"""
    assert run(source) == "3 4"


@pytest.mark.parametrize("root", ["runs", "is dead"])
def test_a_program_on_another_python_is_told_so(tree, a, faults, run, tmp_path, root):
    (tmp_path / "sitecustomize.py").write_text(
        "from supervisor._core import spec; spec.PYTHON = 'cpython 3.99'"
    )
    source = f"""
import os, runpy
runpy.run_path("sitecustomize.py")
os.environ["PYTHONPATH"] += ":" + os.getcwd()
{OPEN}
try:
    spec.start(sys.argv[1])
except Exception as error:
    print(repr(error))
"""
    if root == "is dead":
        faults.kill(tree)
    error = run(source, tree.directory)
    assert error.startswith("StartError('the open tree runs on") and "cpython 3.99" in error
    assert a.add() == 1


def test_a_frozen_program_is_told_that_it_has_no_interpreter(spec, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(StartError, match="PyInstaller"):
        spec.start(tmp_path)


def test_a_program_that_is_its_own_executable_runs_itself_only_once(tmp_path):
    (app := tmp_path / "app").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{app}.py"\n')
    app.chmod(0o700)
    (tmp_path / "app.py").write_text(f"""{OPEN}
from tests.servers import note, notes
note("runs", "once more")
sys.executable = {str(app)!r}
if len(notes("runs")) < 5:
    spec.start("state")
""")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    ended = subprocess.run(app, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "needs a Python interpreter" in ended.stderr
    assert (tmp_path / "runs").read_text().count("once more") == 2


def test_a_child_may_start_a_tree_of_its_own(a, tmp_path):
    def nest(directory):
        with Supervisor([Child("inner", Rogue)]).start(directory) as tree:
            return tree.proxy("inner").add()

    assert a.call(nest, tmp_path / "inner") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_directorys_name_need_not_be_utf_8(supervised, spec, tmp_path, faults):
    tree = supervised(spec, tmp_path / os.fsdecode(b"caf\xe9"))
    assert tree.proxy("a").add() == 1
    faults.kill(tree)
    tree.restart()
    assert tree.proxy("a").add() == 2


def test_the_working_directory_may_be_deleted(supervised, spec, tmp_path, monkeypatch, faults):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setenv("PYTHONPATH", ".")
    (tmp_path / "gone").rmdir()
    tree = supervised(spec, tmp_path / "state")
    faults.kill(tree)
    tree.restart()
    assert tree.on_demand(Child("c", Rogue)).add() == 1
    with pytest.raises(StartError, match="relative to a directory that was deleted"):
        spec.start("state")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc/PID/status")
@pytest.mark.parametrize("status", [b"Name:\tpython\nState:\tS (sleeping)\n", b""])
def test_a_process_is_not_doomed_because_its_status_says_little(tree, monkeypatch, status):
    root = tree.pid()
    monkeypatch.setattr(system, "_status", lambda _: status)
    assert not system.is_doomed(root)
    assert tree.pid() == root
    monkeypatch.undo()
