"""What callers wait for in a deploy."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor._store.index import Entry, Index
from supervisor.errors import StartError
from tests.helpers import child, wait_until
from tests.servers import notes

SAVING = """
Customer.snapshot = lambda self: self.total
Customer.restore = lambda self, total: setattr(self, "total", total)
"""
DOUBLING = """
def apply(self, event):
    note(HERE / "applied", self.name)
    self.total += 2 * (event if isinstance(event, int) else event.cents)
Customer.apply = apply
"""
# The gate's replay goes through, and the server's own waits for a file.
HELD = """
def init(self, name):
    self.total = 0
    note(HERE / "made", name)
    while (HERE / "made").read_text().count(name) > 1 and not (HERE / "go").exists():
        time.sleep(0.01)
Mail.__init__ = init
"""


def test_the_new_processes_start_from_what_the_gate_has_replayed(
    release, supervised, data, write_log, tmp_path
):
    paths = "mail", "customers/ann", "customers/bob"
    for path in paths:
        write_log(path, [1] * 200)
    tree = supervised(release(more=SAVING), data)
    assert [tree.proxy(path).pay(0) for path in paths] == [200] * 3
    wait_until(lambda: len(list(data.rglob("*.snapshot"))) == 3)
    tree.proxy("mail").subscribe(), tree.proxy("customers/ann").pay(0), tree.proxy(paths[2]).pay(0)
    old = {file: file.read_bytes() for file in data.rglob("*.snapshot")}
    with pytest.raises(StartError, match="renew"):
        supervised(release(("def renew(", "def extend("), more=SAVING), data, replace=True)
    assert {file: file.read_bytes() for file in data.rglob("*.snapshot")} == old
    assert not list(data.glob(".supervisor/gate-*"))

    moved = '"customers", Customer', '"clients", Customer, formerly="customers"'
    supervised(release(moved, more=SAVING + DOUBLING), data, replace=True)
    assert [tree.proxy(path).pay(1) for path in paths] == [402] * 3
    applied = notes(tmp_path / "applied")
    assert [applied.count(name) for name in ("mail", "ann", "bob")] == [202, 203, 203]
    with pytest.raises(StartError, match="renew"):  # The timer came along.
        supervised(release(moved, ("def renew(", "def extend(")), data, replace=True)


def test_a_snapshot_that_kills_the_gate_is_done_without(release, supervised, data, write_log):
    write_log("customers/ann", [1] * 200)
    tree = supervised(release(), data)
    supervised(
        release(more=SAVING + "Customer.snapshot = lambda _: os._exit(1)"), data, replace=True
    )
    assert tree.proxy("customers/ann").pay(1) == 201


@pytest.mark.parametrize("strategy", ["one_for_one", "rest_for_one"])
def test_a_long_log_delays_no_other_server(
    release, supervised, data, write_log, tmp_path, strategy
):
    write_log("mail", [1] * 1000)
    tree = supervised(release(), data)
    new = release(more=f"{HELD}OPTIONS['strategy'] = {strategy!r}")
    with ThreadPoolExecutor(1) as pool:
        deploy = pool.submit(supervised, new, data, replace=True)
        try:
            wait_until(lambda: len(notes(tmp_path / "made")) == 2)
            assert tree.proxy("customers/ann").pay(1) == 1
            assert child(tree, "mail").status == "starting" and not deploy.done()
        finally:
            (tmp_path / "go").touch()
    assert child(deploy.result(), "mail").status == "running"


def test_a_server_with_on_start_keeps_its_turn(release, supervised, data, write_log, tmp_path):
    write_log("mail", [1] * 1000)
    tree = supervised(release(), data)
    new = release(more=f"{HELD}Mail.on_start = lambda self: None")
    with ThreadPoolExecutor(1) as pool:
        deploy = pool.submit(supervised, new, data, replace=True)
        try:
            wait_until(lambda: len(notes(tmp_path / "made")) == 2)
            assert child(tree, "customers").status == "waiting"
        finally:
            (tmp_path / "go").touch()
    assert deploy.result().proxy("customers/ann").pay(1) == 1


def test_a_large_index_is_read_to_its_end(release, supervised, data, write_log):
    (index := Index.of_family(data, "customers")).begin_building()
    for name in (names := {f"m{number}" for number in range(20)}):
        write_log(f"customers/{name}", [1])
        index.put(Entry(name, 0.0))
    index.finish_building()
    tree = supervised(release(), data)
    wait_until(lambda: len(tree.which_children("customers")) == len(names))
