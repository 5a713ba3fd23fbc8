"""The commands other than `run`."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from supervisor._commands.follow import Follower
from supervisor._os import files
from supervisor._serving import snapshots
from supervisor.errors import NotRunning
from supervisor.tree import Child, Family, Supervisor
from tests.cases import in_one_test
from tests.casting import Node, Price
from tests.helpers import child, wait_until
from tests.servers import Rogue, Snapshotting, notes


@pytest.fixture
def tree(supervised, shell):
    children = [Child("a", Rogue), Child("b", Rogue, log=("x", "y")), Family("f", Node)]
    return supervised(Supervisor(children), shell.data)


def damage(log):
    """In place, and in its first record."""
    with open(log, "r+b") as file:
        file.seek(len(file.readline()) + 12)
        file.write(b"\x1b")


def test_tree_shows_each_process_and_wakes_nobody(shell, tree, a):
    tree.proxy("f/x").put(1), tree.proxy("f/y").put(1), tree.sleep_child("f/y")
    with pytest.raises(ValueError):
        a.throw(ValueError, "\x1b[2J")
    a.value()  # The reply to a bug comes before the death.
    pid, shown = tree.pid("a"), shell("tree", "data")
    assert "family, 1 awake" in shown and "ValueError: \\x1b[2J" in shown and "\x1b" not in shown
    rows = {row["path"]: row for row in shell.json("tree", "data")["children"]}
    assert list(rows) == ["a", "b", "f", "f/x"] and rows["f"]["awake"] == 1
    assert (rows["a"]["pid"], rows["a"]["restarts"]) == (pid, 1) and rows["a"]["memory"] > 0


def test_call_takes_json_and_a_key(shell, a):
    assert shell("call", "data", "a", "add", -5) == "-5\n"
    assert [shell("call", "data", "a", "add", 7, "--key", "k") for _ in "12"] == ["2\n"] * 2
    assert shell("call", "data", "a", "echo", '{"Å": [null]}') == '{"Å": [null]}\n'
    assert shell("call", "data", "a", "echo", '"\\u009b"') == '"\\u009b"\n'
    for args, said in [
        (["a", "echo", "apple"], """write '"apple"'"""),
        (["a", "add", 0], "add something"),
        (["a", "add", '"x"'], "TypeError"),
        (["a", "ad"], "did you mean 'add'"),
        (["f", "add"], "is a family"),
        (["a", "add", 8, "--key", "k"], "other arguments"),
    ]:
        assert said in shell.refusal("call", "data", *args)


@pytest.mark.parametrize("importable", [True, False])
def test_call_prints_a_reply_that_is_no_json(shell, importable):
    before = """
import dataclasses, decimal, enum
Size = enum.Enum("Size", "BIG")
@dataclasses.dataclass
class Box:
    size: Size
    price: decimal.Decimal
class A(Rogue):
    def box(self): return [Box(Size.BIG, decimal.Decimal("1.50")), {(1, 2): {3}}, float("nan")]
"""
    shell.write('Child("a", A)', before)
    shell.serve(), shell.connect()
    if not importable:
        shell.options["cwd"] = shell.data
    box, *rest = json.loads(shell("call", shell.data, "a", "box"))
    assert box["$Box"]["price"] == "1.50" and "Size" in str(box["$Box"]["size"])
    assert rest == [{"[1, 2]": [3]}, "nan"]


def test_log_needs_neither_code_nor_a_running_tree(shell, tree):
    tree.proxy("b").store("\x1b[2J"), tree.proxy("f/Åsa").put(Price(Decimal(2)))
    tree.sleep_child("f/Åsa")
    assert shell("log", "data", "b").endswith('  {"added": 1, "text": "\\u001b[2J"}\n')
    assert shell.json("log", "data", "f/nobody") == []
    shown = shell("log", "data", "f/Åsa")
    assert "Price" in shown and "$decimal" in shown and child(tree, "f/Åsa") is None
    assert "no child 'c'" in shell.refusal("log", "data", "c")
    tree.close()
    assert shell("log", "data", "f/Åsa") == shown
    assert [row["seq"] for row in shell.json("log", "data", "x/y.jsonl")] == [1]
    assert "no log for 'c'" in shell.refusal("log", "data", "c")


def test_follow_copes_with_no_log_a_torn_tail_and_a_replaced_log(shell, tree):
    def shown():
        return [json.loads(line)["event"]["put"] for line in notes(shell.folder / "out")]

    with open(shell.folder / "out", "w") as out:
        shell.start("log", "data", "f/x", "-f", "--json", stdout=out, stderr=subprocess.DEVNULL)
    x, log = tree.proxy("f/x"), shell.data / "f" / "x.jsonl"
    x.put(1), x.put(2), tree.sleep_child("f/x")
    with open(log, "ab") as file:
        file.write(b'{"seq":3,')
    wait_until(lambda: shown() == [1, 2])
    x.put(3)
    wait_until(lambda: shown() == [1, 2, 3])
    damage(log), shell("repair", "data", "--yes"), x.put(4)
    wait_until(lambda: shown() == [1, 2, 3, 4])
    tree.proxy("f/y").put(9), tree.close()
    log.with_name("y.jsonl").replace(log)
    wait_until(lambda: shown() == [1, 2, 3, 4, 9])


def test_follow_does_not_give_a_record_that_is_taken_back_before_the_sync(tree, a, monkeypatch):
    size = (log := tree.directory / "a.jsonl").stat().st_size
    a.add(), tree.close()
    monkeypatch.setattr(files, "sync", lambda _: os.truncate(log, size))
    assert Follower(log, print).read() == []


def test_letters_are_listed_retried_and_discarded(shell, tree):
    (y := tree.proxy("f/y")).close(True)
    tree.proxy("f/x").send("f/y", 1, 2, Price(Decimal(3)))
    wait_until(lambda: len(tree.dead_letters()) == 3)
    first, second, _ = listed = shell.json("letters", "data")
    assert first["args"] == [1] and "Price" in str(listed[2]["args"])
    assert "put(2)" in shell("letters", "data")
    assert "3 dead letters" in shell.refusal("letters", "data", "--retry", first["id"][:3])
    assert "no dead letter" in shell.refusal("letters", "data", "--discard", "")
    y.close(False)
    shell("letters", "data", "--discard", second["id"]), shell("letters", "data", "--retry", "all")
    wait_until(lambda: y.items() == [1, Price(Decimal(3))])
    tree.close()
    assert shell.json("letters", "data") == []


def test_letters_says_that_there_are_none_to_retry_or_discard(shell, tree):
    for option in "--retry", "--discard":
        assert shell("letters", "data", option, "all").strip() == "There are no dead letters."
    assert "no dead letter has" in shell.refusal("letters", "data", "--discard", "7")


@pytest.mark.parametrize(
    ("path", "file"), [("a", "a"), ("b", "x/y"), ("added", "added"), ("brief", "brief")]
)
def test_repair_stops_a_server_and_starts_it_again(shell, tree, path, file):
    tree.start_child(Child("added", Rogue))
    tree.start_child(Child("brief", Rogue, restart="temporary"))
    server, log = tree.proxy(path), shell.data / f"{file}.jsonl"
    server.add(1), server.add(10), damage(log)
    checked = shell.run("check", "data", "--json")
    assert checked.returncode == 1 and json.loads(checked.stdout)["damaged"][0]["log"] == str(log)
    told = shell("repair", "data", input="y\n")
    assert "lost: record 1" in told and "\x1b" not in told
    assert child(tree, path).status == "running" and server.value() == 10
    assert "all sound" in shell("check", "data")


@pytest.mark.parametrize("path", ["f/x", "node"])
def test_repair_loses_no_call_that_is_made_meanwhile(shell, tree, path):
    tree.start_child(Child("node", Node))
    node, done, answered = tree.proxy(path), threading.Event(), []

    def load():
        while not done.is_set():
            with suppress(NotRunning):
                node.put(len(answered))
                answered.append(len(answered))

    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(load)
        try:
            wait_until(lambda: len(answered) > 200)
            damage(shell.data / f"{path}.jsonl")
            shell("repair", "data", "--yes")
        finally:
            done.set()
        loading.result()
    assert node.items() == answered[1:]


def test_repair_asks_and_leaves_a_stopped_server_stopped(shell, tree, a):
    a.add(), a.add(), tree.terminate_child("a"), damage(shell.data / "a.jsonl")
    assert "left as it is" in shell.refusal("repair", "data", input="n\n")
    assert "--yes" in shell.refusal("repair", "data")
    shell("repair", "data", "--yes")
    assert child(tree, "a").status == "stopped"


def test_repair_accepts_a_missing_log_and_its_server_begins_anew(shell, tree, a):
    a.add(), (shell.data / "a.jsonl").unlink()
    assert "The loss is accepted" in shell("repair", "data", "--yes")
    assert tree.proxy("a").add() == 1


@pytest.mark.parametrize(
    "line", ["tree", "log a", "letters", "check", "repair", "stop", "call a add", "backup copy"]
)
def test_where_no_tree_is_a_command_is_one_line_and_makes_nothing(shell, line):
    command, *rest = line.split()
    for directory in ".", "missing":
        shell.refusal(command, directory, *rest)
    assert list(shell.folder.iterdir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "trea",
        "tree",
        "run shop d",
        "run nothing:spec d",
        "run shop:Rogue d",
        "run shop:spec shop.py",
        "run shop:spec d --timeout -1",
    ],
)
def test_a_mistake_is_one_line(shell, line):
    shell.write()
    shell.refusal(*line.split())


@pytest.mark.parametrize("ending", [">&-", "| true", "2>&- >&-"])
def test_a_closed_stream_is_no_traceback(shell, a, ending):
    a.store("x" * 100_000)
    command = ["sh", "-c", f'"$0" -m supervisor log data a {ending}', sys.executable]
    done = subprocess.run(command, capture_output=True, timeout=90, **shell.options)
    assert len(done.stderr.splitlines()) <= 1, done


def test_a_linked_folder_is_part_of_the_tree(shell, supervised):
    (disk := shell.folder / "disk").mkdir(), shell.data.mkdir()
    (shell.data / "f").symlink_to(disk), (disk / "back").symlink_to(shell.data)
    tree = supervised(Supervisor([Family("f", Node)]), shell.data)
    tree.proxy("f/y").close(True), tree.proxy("f/x").send("f/y", 1)
    wait_until(tree.dead_letters), tree.close()
    assert len(shell.json("letters", "data")) == 1 and shell.json("check", "data")["logs"] == 2
    shell("backup", "data", "copy")
    assert not (copy := shell.folder / "copy" / "f").is_symlink()
    assert (copy / "x.jsonl").read_bytes() == (disk / "x.jsonl").read_bytes()
    assert "lies in" in shell.refusal("backup", "data", "disk/copy")
    (disk / "y.jsonl").unlink()
    assert "accepted" in shell("repair", "data", "--yes") and "sound" in shell("check", "data")


@in_one_test("line", ["backup copy", "letters", "check", "repair", "log x", "tree"])
def test_a_folder_above_or_inside_a_tree_is_refused(shell, tree, line):
    tree.proxy("f/x").put(1)
    command, *rest = line.split()
    for wrong in ".", "data/f":
        assert f"but {shell.data} is" in shell.refusal(command, wrong, *rest)
        assert not (shell.folder / wrong / ".supervisor").exists()
    assert not (shell.folder / "copy").exists()


def test_a_copy_with_only_logs_passes_for_a_tree(shell, a):
    a.add(), shell("backup", "data", "copies/one")
    shutil.rmtree(shell.folder / "copies/one/.supervisor")
    shell("letters", "copies/one"), shell("backup", "copies/one", "two"), shell("check", "two")


@pytest.mark.parametrize("loss", ["missing", "noted", "torn", "under a snapshot", "damaged"])
def test_a_backup_carries_a_loss_and_says_so(shell, supervised, loss):
    tree = supervised(Supervisor([Child("a", Snapshotting)]), shell.data)
    a = tree.proxy("a")
    a.add(), a.add(), a.store("x" * snapshots._INTERVAL), a.add()
    log = shell.data / "a.jsonl"
    wait_until(log.with_suffix(".snapshot").exists), tree.close()
    if loss == "missing":
        log.unlink()
    elif loss == "damaged":
        damage(log)
    elif loss == "torn":
        log.write_bytes(log.read_bytes() + bytes(1000))
    else:
        log.write_bytes(log.read_bytes().splitlines(keepends=True)[0])
    if loss == "noted":
        supervised(Supervisor([Child("a", Snapshotting)]), shell.data).close()
    done = shell.run("backup", "data", "copy")
    assert done.returncode == 1 and "has a loss" in done.stderr and "a.jsonl" in done.stderr
    original, copy = shell.run("check", "data"), shell.run("check", "copy")
    assert original.returncode == copy.returncode == 1
    assert copy.stdout.replace(str(shell.folder / "copy"), str(shell.data)) == original.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize("line", ["backup copy", "repair --yes", "stop"])
def test_root_changes_nothing_in_another_users_tree(shell, tree, line):
    tree.close()
    os.chown(shell.data / ".supervisor", 12345, -1)
    command, *rest = line.split()
    assert "belongs to another user" in shell.refusal(command, "data", *rest)


def test_call_drops_no_entry_and_no_reason(shell):
    before = """
from supervisor.errors import Refusal
class A(Rogue):
    def both(self): return {1: 2, "1": 3}
    def refuse(self): raise Refusal("\\nwhy \\u202e\\u2028")
"""
    shell.write('Child("a", A)', before)
    shell.serve(), shell.connect()
    assert shell("call", "data", "a", "both") == '[[1, 2], ["1", 3]]\n'
    assert shell.refusal("call", "data", "a", "refuse").endswith("Refusal: why \\u202e\\u2028\n")
