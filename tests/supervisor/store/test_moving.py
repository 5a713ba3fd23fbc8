"""Listed servers and families that get a new path, or none."""

import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from supervisor import repair
from supervisor._store import backup, layout, locks, scanning
from supervisor.errors import ChildExists, LogGone, NotRunning, StartError, UnknownChild
from supervisor.testing.processes import wait_until
from supervisor.tree import Child, Family, Supervisor, connect
from tests.supervisor import format_2
from tests.supervisor.format_2 import Account, Diary

DIARY, BANK = Child("diary", Diary), Family("bank", Account)
OLD = Supervisor([DIARY, BANK])
NEW = Supervisor(
    [
        Supervisor([Child("book", Diary, formerly="diary")], name="desk"),
        Family("vault", Account, formerly=["coffer", "bank"]),
    ]
)
BACK = Supervisor(
    [Child("diary", Diary, formerly="desk/book"), Family("bank", Account, formerly="vault")]
)


def data_in(directory):
    found = [*directory.rglob("*.jsonl"), *directory.rglob("*.seen"), *directory.rglob("layout")]
    return {file: file.read_bytes() for file in found}


def is_whole(tree, diary="desk/book", bank="vault"):
    return (tree.proxy(diary).read(), tree.proxy(f"{bank}/ann").balance()) == (["dear"], 105)


@pytest.fixture
def old(supervised):
    tree = supervised(OLD)
    tree.proxy("diary").write("dear")
    tree.proxy("bank/ann").deposit(5)
    return tree


@pytest.fixture
def directory(old):
    old.close()
    return old.directory


def test_a_spec_that_has_lost_a_child_with_data_is_refused(directory, tmp_path):
    before = data_in(directory)
    backup.back_up(directory, tmp_path / "copy")
    for children, words in [
        ([DIARY, Family("vault", Account)], r"formerly='bank' on the Family.*retired=\['bank'\]"),
        ([Supervisor([DIARY], name="desk"), BANK], "formerly='diary' on the Child"),
        ([Family("diary", Account), BANK], "is now a family.*formerly.*retired"),
        ([Child("diary", Diary, log=("other",)), BANK], "another log=.*formerly.*retired"),
        ([DIARY, Child("safe", Diary, formerly="bank")], "'bank' was a family"),
    ]:
        with pytest.raises(StartError, match=words):
            Supervisor(children).start(directory)
        with pytest.raises(StartError, match=words):
            layout.locate(tmp_path / "copy", Supervisor(children).to_spec())
    assert data_in(directory) == before


def test_a_child_with_no_data_may_go(supervised):
    (tree := supervised(OLD)).close()
    assert supervised(Supervisor(), tree.directory).which_children() == []


def test_a_rollback_needs_formerly_too(supervised, directory):
    assert layout.locate(directory, NEW.to_spec())["vault"] == directory / "bank"
    with supervised(NEW, directory) as tree:
        assert is_whole(tree)
    with pytest.raises(StartError, match="formerly='vault'"):
        OLD.start(directory)
    assert is_whole(supervised(BACK, directory), "diary", "bank")
    assert repair.check(directory) == []


def test_data_in_both_places_is_refused(supervised, directory):
    with supervised(Supervisor([DIARY, BANK, Family("vault", Account)]), directory) as tree:
        tree.proxy("vault/bob").deposit(1)
    before = data_in(directory)
    with pytest.raises(StartError, match="both 'bank' and 'vault' have data"):
        NEW.start(directory)
    assert data_in(directory) == before


def test_a_missing_log_stays_missing(supervised, directory):
    (directory / "bank/ann.jsonl").unlink()
    with pytest.raises(LogGone):
        supervised(NEW, directory).proxy("vault/ann").balance()
    assert [found.log for found in repair.check(directory)] == [directory / "vault/ann.jsonl"]


def test_a_child_that_keeps_its_log_is_renamed_once(supervised, directory):
    spec = Supervisor([Child("book", Diary, log=("diary",), formerly="diary"), BANK])
    for _ in range(2):
        with supervised(spec, directory) as tree:
            assert is_whole(tree, "book", "bank")
    assert len(layout.read(directory).moves) == 1


def test_a_directory_that_remembers_nothing_moves_too(supervised, tmp_path):
    directory = tmp_path / "tree"
    shutil.copytree(Path(format_2.__file__).parent / "data/format-2", directory)
    members = scanning.member_names(f"{directory}/accounts")
    others = [child for child in format_2.SPEC.children if child.name != "accounts"]
    with pytest.raises(StartError, match="'accounts' was a family"):
        Supervisor([*others, Child("vault", Diary, formerly="accounts")]).start(directory)
    spec = Supervisor([*others, Family("vault", Account, formerly="accounts")])
    assert supervised(spec, directory).members("vault") == members != []
    assert not (directory / "accounts").exists()


def test_timers_letters_and_stops_go_along(supervised, old, faults):
    ann = old.proxy("bank/ann")
    old.proxy("bank/bob").freeze(True)
    ann.send("bank/bob", "deposit", 7)
    ann.send("bank/bob", "deposit", 9)
    ann.send_after(3600, "diary", "write", "rung")
    old.proxy("bank/cy").deposit(1)
    old.terminate_child("bank/cy")
    wait_until(lambda: len(old.dead_letters()) == 2)
    held = old.dead_letters()[1]
    tree = supervised(NEW, old.directory, replace=True)
    assert old.members("bank") == tree.members("vault") == ["ann", "bob", "cy"]
    with pytest.raises(NotRunning, match="stopped"):
        tree.proxy("vault/cy").balance()
    faults.skip_time(tree, 3600)
    wait_until(lambda: tree.proxy("desk/book").read() == ["dear", "rung"])
    letter = tree.dead_letters()[0]
    assert (letter.holder, letter.sender, letter.target) == ("vault/ann", "vault/ann", "vault/bob")
    tree.proxy("vault/bob").freeze(False)
    tree.retry(letter)
    old.discard(held)
    wait_until(lambda: tree.proxy("vault/bob").balance() == 107)
    assert tree.dead_letters() == []


def test_programs_from_before_a_move_lose_and_double_no_call(supervised, old):
    is_over, guest = threading.Event(), connect(old.directory)

    def keep_calling(method):
        calls = 0
        while not is_over.is_set():
            method(1)
            calls += 1
        return calls

    with ThreadPoolExecutor() as pool, guest:
        deposits = pool.submit(keep_calling, old.proxy("bank/ann").deposit)
        writes = pool.submit(keep_calling, guest.proxy("diary").write)
        try:
            tree = supervised(NEW, old.directory, replace=True)
            for path in "vault/ann", "desk/book", "":
                os.kill(tree.pid(path), signal.SIGKILL)
            tree.pid("desk/book")
        finally:
            is_over.set()
        calls = deposits.result(), writes.result()
        assert (
            old.proxy("bank/ann").balance() - 105,
            len(guest.proxy("diary").read()) - 1,
        ) == calls
    with pytest.raises(ChildExists, match="belongs to 'desk/book'"):
        tree.on_demand(DIARY).read()


def test_a_retired_path_keeps_its_data_for_when_it_is_listed_again(supervised, old, faults):
    (ann := old.proxy("bank/ann")).send_after(3600, "diary", "write", "rung")
    tree = supervised(Supervisor([DIARY], retired=["bank"]), old.directory, replace=True)
    faults.skip_time(tree, 3600)
    with pytest.raises(UnknownChild, match="'bank/ann' is retired"):
        ann.balance()
    assert tree.proxy("diary").read() == ["dear"]
    assert repair.check(tree.directory) == []
    supervised(OLD, old.directory, replace=True)
    wait_until(lambda: tree.proxy("diary").read() == ["dear", "rung"])
    assert ann.balance() == 105


def test_a_root_that_replaces_a_dead_one_does_not_look_at_the_layout(old):
    (old.directory / ".supervisor/layout").write_text("damaged")
    os.kill(old.pid(), signal.SIGKILL)
    assert is_whole(old, "diary", "bank")
    old.close()
    with pytest.raises(StartError, match="layout is damaged"):
        OLD.start(old.directory)


def test_nothing_moves_while_a_process_of_the_last_tree_lives(directory):
    before, straggler = data_in(directory), locks.join_processes(directory)
    with pytest.raises(StartError, match="a process of the last tree"):
        NEW.start(directory)
    os.close(straggler)
    assert data_in(directory) == before


def test_a_move_that_was_killed_is_finished_and_so_is_its_backup(
    supervised, directory, program, tmp_path
):
    killed = program(
        """
        import os, pathlib, sys
        from supervisor._os import files
        from supervisor._store import locks, moving
        from tests.supervisor.store.test_moving import NEW

        files.rename = lambda *names: (os.rename(*names), os.kill(os.getpid(), 9))
        directory = pathlib.Path(sys.argv[1])
        moving.settle(directory, NEW.to_spec(), locks.join_processes(directory))
        """,
        directory,
    )
    assert killed.wait(20) == -signal.SIGKILL
    assert repair.check(directory) == []
    with pytest.raises(StartError, match="formerly='vault'"):
        OLD.start(directory)
    backup.back_up(directory, tmp_path / "copy")
    assert is_whole(supervised(NEW, tmp_path / "copy"))
    assert is_whole(supervised(BACK, directory), "diary", "bank")


def test_misuse_is_refused_at_once(old, tmp_path):
    book = Child("book", Diary, formerly="diary")
    for error, words, misuse in [
        (ValueError, "still listed", lambda: Supervisor([DIARY, book]).start(tmp_path / "new")),
        (ValueError, "still listed", lambda: Supervisor([BANK], retired="bank/a").start(tmp_path)),
        (ValueError, "twice", lambda: Supervisor([book, NEW])),
        (ValueError, "both", lambda: Supervisor([book], retired=["diary"])),
        (ValueError, "from the root", lambda: Family("a", Account, formerly="/b")),
        (TypeError, "as text", lambda: Child("a", Diary, formerly=[1])),
        (TypeError, "function", lambda: Child("a", print, formerly="b")),
        (TypeError, "listed", lambda: old.on_demand(book)),
        (TypeError, "listed", lambda: old.start_child(Supervisor([book]))),
    ]:
        with pytest.raises(error, match=words):
            misuse()
    assert not (tmp_path / "new").exists()


class Savings(Account):
    pass


def test_a_member_stays_stopped_through_a_deploy_of_another_class(old, supervised):
    old.terminate_child("bank/ann")
    new = supervised(Supervisor([DIARY, Family("bank", Savings)]), old.directory, replace=True)
    with pytest.raises(NotRunning, match="stopped"):
        new.proxy("bank/ann").balance()
    new.restart_child("bank/ann")
    assert new.proxy("bank/ann").balance() == 105


def test_a_log_with_no_record_moves_even_if_no_layout_could_be_written(supervised):
    tree = supervised(OLD)
    assert (diary := tree.proxy("diary")).read() == []
    (tree.directory / ".supervisor" / "layout").unlink()
    supervised(NEW, tree.directory, replace=True)
    assert diary.read() == []
