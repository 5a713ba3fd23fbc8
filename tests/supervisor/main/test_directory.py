"""A call reaches the directory that it names, or fails."""

import os
import pickle
import shutil
import signal

import pytest

from supervisor import logs
from supervisor.errors import LogGone, NotRunning, StartError
from supervisor.tree import Child
from tests.helpers import is_alive, wait_until
from tests.servers import Counter

CLEAR = (LogGone, NotRunning, StartError)


@pytest.fixture
def games(tmp_path):
    return tmp_path / "games"


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


def records(log):
    return len(list(logs.Reader(log)))


def kill_root(tree):
    family = [tree.pid(), *(info.pid for info in tree.which_children())]
    os.kill(family[0], signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, family)))


@pytest.mark.parametrize("root", ["runs", "is dead"])
def test_a_moved_directory_and_its_successor_each_get_their_own_calls(
    supervised, spec, games, old, root
):
    first = supervised(spec, games)
    a = first.proxy("a")
    a.add()
    if root == "is dead":
        kill_root(first)
    games.rename(old)
    successor, moved = supervised(spec, games), supervised(spec, old)
    assert (moved.directory, moved.proxy("a").add(10)) == (old, 11)
    with pytest.raises(NotRunning, match="moved"):
        a.add()
    with pytest.raises(NotRunning, match="moved"):
        first.restart()
    first.close()
    assert (successor.proxy("a").value(), records(old / "a.jsonl")) == (0, 2)


@pytest.mark.parametrize("successor", ["a copy", "empty", "none"])
def test_a_child_that_starts_later_does_not_use_another_directory(
    supervised, spec, games, old, successor
):
    tree = supervised(spec, games)
    games.rename(old)
    if successor == "a copy":
        shutil.copytree(old, games, symlinks=True, ignore=shutil.ignore_patterns("socket"))
    elif successor == "empty":
        games.mkdir()
    before = sorted(games.rglob("*")), games.exists()
    for proxy in tree.proxy("a"), tree.on_demand(Child("new", Counter)):
        with pytest.raises(CLEAR, match="moved"):
            proxy.add()
    tree.terminate_child("b")
    assert (sorted(games.rglob("*")), games.exists()) == before
    assert successor != "a copy" or records(games / "a.jsonl") == 0


def test_a_pickled_proxy_keeps_to_its_directory(supervised, spec, games, old, run):
    pickled = pickle.dumps(supervised(spec, games).proxy("a"))
    games.rename(old)
    supervised(spec, games)
    source = f"""
        import pickle
        try:
            pickle.loads({pickled!r}).add()
        except Exception as error:
            print(type(error).__name__)
    """
    assert run(source) == "NotRunning"


def test_a_directory_that_still_answers_to_its_name_carries_on(supervised, spec, games, old):
    tree = supervised(spec, games)
    games.rename(old)
    games.symlink_to(old)
    assert supervised(spec, old).proxy("a").add() == 1
    kill_root(tree)
    assert tree.proxy("a").add() == 2
