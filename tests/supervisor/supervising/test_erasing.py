import errno
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor import logs, repair
from supervisor._store import scanning
from supervisor._store.backup import back_up
from supervisor._store.erasing import Eraser
from supervisor._store.tombstones import Tombstones
from supervisor.errors import Erased, EraseRefused, LogGone, StartError, UnknownChild
from supervisor.tree import Child, Family, Supervisor, connect
from tests.banking import pause
from tests.casting import Node
from tests.helpers import wait_until
from tests.servers import note, notes

NAME = "Zoe Quill"
ZOE = f"users/{NAME}"


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Family("users", Node)])


@pytest.fixture
def zoe(tree):
    (proxy := tree.proxy(ZOE)).put("secret")
    return proxy


@pytest.fixture
def log(tree):
    return tree.directory / logs.path_of("users", NAME)


def traces(directory):
    """The files whose name or content tells of her."""

    def tells(path):
        text = str(path.relative_to(directory)).encode()
        text += path.read_bytes() if path.is_file() else b""
        return b"quill" in text.lower() or b"secret" in text

    return [path for path in directory.rglob("*") if tells(path)]


def erase(server, path):
    server.tree.erase(path)


def put_twice(server, diary):
    server.tree.proxy("a").put(1), pause(diary), server.tree.proxy("a").put(2)


def test_nothing_is_left_of_a_member_and_the_others_keep_all(tree, zoe, log):
    tree.proxy("users/bo").put(1)
    zoe.send_later(3600, "a", "secret")
    (gate := tree.directory / ".supervisor/gate-1").mkdir()
    (gate / f"{logs.read_id(log)}-1.snapshot").write_text("secret")
    for kind in "torn", "snapshot", "damaged-1-2", "jsonl.draft", "repaired":
        log.with_suffix(f".{kind}").write_text("secret")
    tree.terminate_child(ZOE)
    (tree.directory / "supervisor.log").write_text("")  # The stop is noted there.
    tree.erase(ZOE)
    tree.erase(ZOE)
    assert traces(tree.directory) == []
    assert (tree.members("users"), repair.check(tree.directory)) == (["bo"], [])
    assert tree.proxy("users/bo").items() == [1]
    for attempt in zoe.items, tree.proxy(ZOE).items:
        with pytest.raises(Erased, match="did not take effect"):
            attempt()
    with pytest.raises(Erased):
        tree.restart_child(ZOE)


def test_no_timer_outlives_its_owner_and_nothing_brings_that_back(tree, a, zoe, faults):
    zoe.send_later(3600, "a", "never")
    a.send_later(3600, ZOE, "late")
    tree.erase(ZOE)
    shutil.rmtree(tree.directory / ".supervisor/index")
    faults.kill(tree, "users")
    faults.skip_time(tree, 7200)
    wait_until(lambda: "dropped a timer" in (tree.directory / "supervisor.log").read_text())
    assert NAME not in (tree.directory / "supervisor.log").read_text()
    a.send(ZOE, "cast")
    (letter,) = wait_until(tree.dead_letters)
    assert (letter.args, letter.cause[:6]) == (("cast",), "Erased")
    assert (a.items(), tree.members("users")) == ([], [])


def test_a_freed_name_begins_empty_and_is_not_the_old_proxys(tree, zoe, log):
    zoe.items(), tree.sleep_child(ZOE), zoe.items()  # It now knows its log.
    tree.erase(ZOE)
    repair.clear(log)
    assert tree.proxy(ZOE).put(1) == 1
    with pytest.raises(LogGone):
        zoe.items()


def test_its_interrupted_call_is_finished_first(tree, a, zoe, diary, faults):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(zoe.run, put_twice, diary)
        wait_until(lambda: notes(diary))
        faults.kill(tree, "users")
        erasure = pool.submit(tree.erase, ZOE)
        note(diary, "go")
        erasure.result()
        assert a.items() == [1, 2]
        assert call.exception() is None or call.exception().maybe_applied


def test_each_racing_call_has_its_cast_delivered_or_did_not_take_effect(supervised):
    # After a quarter of the timeout, an erasure lets callers in, who may then outrun it.
    tree = supervised(Supervisor([Child("a", Node), Family("users", Node, timeout=120)]))
    a, zoe, has_failed = tree.proxy("a"), tree.proxy(ZOE), threading.Event()

    def send(first):
        for number in range(first, 10**9, 2):
            assert not has_failed.is_set()
            try:
                zoe.send("a", number)
            except Erased as error:
                assert error.maybe_applied is False
                return range(first, number, 2)

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send, first) for first in (0, 1)]
        try:
            wait_until(a.items)
            tree.erase(ZOE)
            answered = [number for sender in senders for number in sender.result()]
        finally:
            has_failed.set()  # Or the pool would wait for ever.
    assert sorted(a.items()) == sorted(answered)


def test_it_is_refused_for_a_stuck_cast_or_a_letter_and_nothing_changes(supervised):
    tree = supervised(Supervisor([Child("a", Node), Family("users", Node, timeout=0.5)]))
    (zoe := tree.proxy(ZOE)).put("secret")
    tree.terminate_child("a")
    zoe.send("a", "refuse")
    with pytest.raises(EraseRefused, match=r"after 0\.5 s"):
        tree.erase(ZOE)
    tree.restart_child("a")
    (letter,) = wait_until(tree.dead_letters)
    with pytest.raises(EraseRefused, match=f"dead letter {letter.id}; retry or discard"):
        tree.erase(ZOE)
    assert zoe.items() == ["secret"]


def test_it_stays_erased_in_a_backup_and_under_formerly(tree, zoe, supervised, tmp_path):
    tree.erase(ZOE)
    back_up(tree.directory, copy := tmp_path / "copy")
    assert (traces(copy), repair.check(copy)) == ([], [])
    with pytest.raises(StartError, match="formerly='users'"):
        Supervisor([Child("a", Node), Family("people", Node)]).start(copy)
    moved = Supervisor([Child("a", Node), Family("people", Node, formerly="users")])
    with moved.start(copy) as opened:
        for path in ZOE, f"people/{NAME}":
            with pytest.raises(Erased):
                opened.proxy(path).put(1)


def test_one_that_was_only_decided_is_finished_with_nobody_calling(tree, zoe, log, faults):
    zoe.send_later(3600, "a", "secret")
    tree.sleep_child(ZOE)
    faults.freeze(tree, "users")
    Tombstones(log.parent).add(log.stem)
    assert (tree.members("users"), repair.check(tree.directory)) == ([], [])
    assert list(scanning.members(str(log.parent))) == []  # As the gate and `scan` list them.
    faults.kill(tree, "users")
    wait_until(lambda: not Tombstones(log.parent).may_have_new())
    assert traces(tree.directory) == []


def test_it_needs_no_disk_block(tree, zoe, log, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    tree.sleep_child(ZOE)
    with monkeypatch.context() as full:
        full.setattr(os, "mkdir", refuse)
        full.setattr(os, "write", refuse)
        Eraser(tree.directory, "users").erase(log.stem, ZOE)
    assert traces(tree.directory) == []
    with pytest.raises(Erased):
        zoe.items()


def test_a_damaged_log_needs_its_repair_and_a_missing_one_does_not(tree, zoe, log):
    tree.proxy("users/bo").put(1), zoe.send_later(3600, "a", 1)
    tree.sleep_child(ZOE), tree.sleep_child("users/bo")
    log.write_bytes(log.read_bytes().replace(b"secret", b"secret!"))
    (tree.directory / "users/bo.jsonl").unlink()
    with pytest.raises(EraseRefused, match="repair it first"):
        tree.erase(ZOE)
    repair.carry_out(rescue := repair.plan(log))
    tree.erase(ZOE), tree.erase("users/bo")
    with pytest.raises(Erased):  # A repair that comes late must not free the name.
        repair.carry_out(rescue)
    assert repair.check(tree.directory) == []
    assert traces(tree.directory) == [tree.directory / "supervisor.log"]


def test_only_a_member_that_exists_is_erased_and_by_anyone_but_itself(tree, a, zoe):
    for path, error in ("a", TypeError), ("users", TypeError), ("b", UnknownChild):
        with pytest.raises(error, match="such as 'users/NAME'"):
            tree.erase(path)
    with pytest.raises(UnknownChild, match="nothing to erase"):
        tree.erase("users/bo")
    assert tree.proxy("users/bo").put(1) == 1
    with pytest.raises(EraseRefused, match="cannot erase itself"):
        zoe.run(erase, ZOE)
    a.run(erase, ZOE)
    with connect(tree.directory) as guest:
        guest.erase("users/bo")
    assert tree.members("users") == []
