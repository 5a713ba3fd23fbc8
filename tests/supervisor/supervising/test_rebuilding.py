"""A family builds its index again while it serves."""

import shutil

import pytest

from supervisor._store.index import Index
from supervisor.tree import Child, Family, Supervisor
from tests.casting import Node
from tests.helpers import wait_until
from tests.servers import note, notes

SPEC = Supervisor([Child("a", Node), Family("f", Node)])
LINGER = """
from supervisor._store import scanning
from tests.servers import note, notes

def index_entries(folder, real=scanning.index_entries):
    yield from real(folder)
    note({diary!r}, "read")
    while "go" not in notes({diary!r}):
        yield None

scanning.index_entries = index_entries
"""


@pytest.fixture
def tree(supervised, diary, tmp_path, monkeypatch):
    """Its family has read three logs with timers, and goes on building until it is told to go."""
    with supervised(SPEC) as tree:
        for name in "xyz":
            tree.proxy(f"f/{name}").send_later(100, "a", name)
    shutil.rmtree(tree.directory / ".supervisor")
    (tmp_path / "linger.py").write_text(LINGER.format(diary=diary))
    monkeypatch.syspath_prepend(tmp_path)
    tree = supervised(SPEC, tree.directory, preload=["linger"])
    wait_until(lambda: notes(diary))
    return tree


def fired(tree, faults):
    faults.skip_time(tree, 100)
    return sorted(tree.proxy("a").take() for _ in "xyz")


def test_a_timer_fires_before_the_index_is_complete(tree, faults):
    assert fired(tree, faults) == ["x", "y", "z"]
    assert not Index.of_family(tree.directory, "f").is_complete()


def test_an_index_that_is_deleted_while_it_is_built_loses_no_timer(tree, faults, diary):
    shutil.rmtree(tree.directory / ".supervisor" / "index")
    note(diary, "go")
    wait_until(Index.of_family(tree.directory, "f").is_complete)
    faults.kill(tree, "f")
    assert fired(tree, faults) == ["x", "y", "z"]
