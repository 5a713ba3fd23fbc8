"""A backup is the tree at one moment."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor._store import backup, pause
from supervisor.errors import SupervisorError
from supervisor.tree import Child, Supervisor
from tests.banking import Account, Bank
from tests.casting import Node, Payer
from tests.helpers import let_pass, log_lines, wait_until
from tests.servers import note, notes


def test_a_backup_under_load_and_kills_loses_and_doubles_nothing(
    supervised, faults, tmp_path, monkeypatch
):
    names = {"ann": Account, "bank": Bank, "bob": Account, "from": Node, "to": Node}
    spec, done = Supervisor([Child(*pair) for pair in names.items()]), threading.Event()
    tree, find = supervised(spec, preload=["tests.banking", "tests.casting"]), backup.find
    tree.proxy("ann").deposit(10**6)

    def slowly(*args):  # So that logs would move on between two looks, if they could.
        for name in sorted(find(*args)):
            let_pass(0.01)
            yield name

    def load():
        for number, _ in enumerate(iter(done.is_set, True)):
            tree.proxy("bank").transfer(1), tree.proxy("from").send("to", number)

    monkeypatch.setattr(backup, "find", slowly)
    with ThreadPoolExecutor(1) as thread, faults.storm(tree, seed=1, interval=0.3):
        loading = thread.submit(load)
        try:
            for number in range(3):
                assert backup.back_up(tree.directory, tmp_path / str(number)) == 5
        finally:
            done.set()
        loading.result()
    for number in range(3):
        with supervised(spec, tmp_path / str(number)) as copy:
            faults.settle(copy)
            count = copy.proxy("bank").count()
            assert (copy.proxy("ann").balance(), copy.proxy("bob").balance()) == (
                10**6 - count,
                count,
            )
            casts = [
                c
                for line in log_lines(copy.directory / "from.jsonl")
                for c in line.get("casts", ())
            ]
            assert copy.proxy("to").items() == list(range(len(casts)))


def test_a_copy_finishes_a_call_that_loops_over_a_set(supervised, tmp_path, diary, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    tree = supervised(spec := Supervisor([Child("payees", Node), Child("payer", Payer)]))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(tree.proxy("payer").pay_each, diary)
        try:
            wait_until(lambda: notes(diary))
            backup.back_up(tree.directory, tmp_path / "copy")
        finally:
            note(diary, "go")
    copy = supervised(spec, tmp_path / "copy")
    wait_until(lambda: len(copy.proxy("payees").items()) == 12 or copy.dead_letters())
    assert copy.proxy("payees").items() == tree.proxy("payees").items()


def test_another_users_tree_is_refused(tree, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SupervisorError, match="another user"):
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        backup.back_up(tree.directory, tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_nothing_is_made_in_a_directory_that_has_only_logs(a, log, tmp_path):
    a.add(), (bare := tmp_path / "bare").mkdir()
    (bare / log.name).write_bytes(log.read_bytes())
    assert backup.back_up(bare, tmp_path / "copy") == 1
    assert os.listdir(bare) == [log.name]


def test_writes_wait_for_a_pause_and_reads_do_not(tree, a):
    with ThreadPoolExecutor(1) as thread:
        with pause.paused(tree.directory) as has_held:
            assert tree.proxy("b").value() == 0
            write = thread.submit(a.add)
            let_pass(0.3)
            assert has_held() and not write.done()
        assert write.result() == 1


def test_writes_go_on_if_the_backup_dies(tree, a, program):
    source = """
        import pathlib, sys
        from supervisor._store.pause import paused
        with paused(pathlib.Path(sys.argv[1])):
            print(), input()
    """
    (process := program(source, tree.directory)).stdout.readline()
    process.kill()
    assert a.add() == 1


def test_a_torn_record_is_left_out_and_an_unterminated_one_kept(tree, a, log, tmp_path):
    a.add(), tree.proxy("b").add()
    tree.close()
    whole, other = log.read_bytes(), tree.directory / "b.jsonl"
    log.write_bytes(whole + b'{"seq":2,' * 100)
    other.write_bytes(unterminated := other.read_bytes().rstrip())
    backup.back_up(tree.directory, tmp_path / "copy")
    copied = {file.name: file.read_bytes() for file in (tmp_path / "copy").glob("[!.]*")}
    assert copied == {"a.jsonl": whole, "b.jsonl": unterminated}


def test_a_target_that_exists_or_lies_inside_is_refused(tree, tmp_path):
    for target, said in (tmp_path, "exists"), (tree.directory / "copy", "lies in"):
        with pytest.raises(SupervisorError, match=said):
            backup.back_up(tree.directory, target)
