"""A call that has had an effect elsewhere either ends properly, or is kept and can be resumed."""

import gc
import json
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from supervisor._core.messages import Call, Reply
from supervisor.calls import once
from supervisor.errors import (
    Deadlock,
    DiskError,
    Diverged,
    NotRunning,
    StartError,
    Unanswered,
    UnknownChild,
)
from supervisor.server import NotYet, Refusal
from supervisor.tree import Child, Family, Supervisor
from tests.banking import Account, pause
from tests.cases import around_the_commit
from tests.helpers import child, let_pass, log_lines, raw_mailbox, wait_until
from tests.servers import note, notes
from tests.supervisor.serving.partners import Partner
from tests.supervisor.serving.tellers import Customer, Teller


@pytest.fixture
def preload():
    return [Teller.__module__, "supervisor.tree"]


@pytest.fixture
def spec():
    tellers = [Child(name, Teller, (name,)) for name in ("front", "teller")]
    customers = [Child(name, Customer, (name,)) for name in "abc"]
    return Supervisor([*tellers, *customers, Family("tellers", Teller)])


@pytest.fixture
def teller(tree):
    return tree.proxy("teller", Teller)


def balances(tree):
    return tree.proxy("a").balance(), tree.proxy("b").balance()


def cause(tree, name, what):
    """Returns what ends the trouble."""
    if what == "stop":
        tree.terminate_child(name)
        return lambda: tree.restart_child(name)
    (file := tree.directory / name).write_text(what)
    return file.unlink


def half_move(tree, teller):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning) as raised:
        teller.move(30)
    mend()
    return raised.value


@pytest.mark.parametrize("path", ["teller", "tellers/x"])
def test_a_stopped_payee_leaves_a_letter_that_says_what_was_done(tree, faults, path):
    error = half_move(tree, teller := tree.proxy(path))
    [letter] = tree.dead_letters()
    assert letter[1:6] == (None, path, "move", (30,), {})
    assert (letter.done, letter.is_inner) == ((("a", "withdraw"),), False)
    assert (letter.id in error.__notes__[-1], error.maybe_applied) == (True, True)
    faults.kill(tree)
    tree.retry(letter)
    assert (balances(tree), teller.count(), tree.dead_letters()) == ((70, 130), 1, [])
    with pytest.raises(Refusal, match="already"):
        tree.retry(letter)


def test_a_payee_that_cannot_start_leaves_a_letter(tree, teller, faults):
    mend = cause(tree, "b.start", "bug")
    faults.kill(tree, "b")
    with pytest.raises(StartError):
        teller.move(30)
    mend(), tree.restart_child("b"), tree.retry(*tree.dead_letters())
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


@pytest.mark.parametrize(
    ("sender", "name", "what"),
    [
        ("front", "b", "stop"),
        ("teller", "b", "refuse"),
        ("front", "b", "bug"),
        ("teller", "teller", "bug"),
    ],
)
def test_a_cast_that_fails_halfway_is_one_letter_and_is_resumed(tree, faults, sender, name, what):
    mend = cause(tree, name, what)
    tree.proxy(sender).order("teller", "move", 30)
    faults.settle(tree)
    for _ in range(2):
        [letter] = tree.dead_letters()
        assert (letter.sender, letter.done, letter.is_inner) == (
            sender,
            (("a", "withdraw"),),
            False,
        )
        tree.retry(letter)
    mend(), tree.retry(letter), faults.settle(tree)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_cast_that_did_nothing_is_retried_and_may_then_fail_halfway(tree, faults):
    mend_teller, mend_b = cause(tree, "teller.before", "refuse"), cause(tree, "b", "refuse")
    tree.proxy("front").order("teller", "move", 30)
    for mend, done in (int, ()), (mend_teller, ()), (mend_b, (("a", "withdraw"),)):
        faults.settle(tree)
        [letter] = tree.dead_letters()
        assert letter.done == done
        mend(), tree.retry(letter)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_refusal_that_a_caller_hears_is_a_proper_end(tree, teller):
    cause(tree, "b", "refuse")
    with pytest.raises(Refusal):
        teller.move(30)
    assert (balances(tree), tree.dead_letters()) == ((70, 100), [])


def test_a_bug_before_any_effect_leaves_no_letter(tree, teller):
    tree.terminate_child("a")
    with pytest.raises(NotRunning, match="did not take effect"):
        teller.move(30)
    assert tree.dead_letters() == []


@pytest.mark.parametrize("extra", [None, 1j], ids=["stored", "unstorable"])
def test_the_same_call_under_its_key_resumes_it(tree, teller, extra):
    mend = cause(tree, "b", "stop")
    with once("key"):
        for _ in range(2):
            with pytest.raises(NotRunning):
                teller.move(30, extra)
    [letter] = tree.dead_letters()
    mend()
    if extra:
        with pytest.raises(Refusal, match="could not be stored"):
            tree.retry(letter)
    with once("key"):
        assert [teller.move(30, extra), teller.move(30, extra)] == [1, 1]
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


@pytest.mark.parametrize("act", ["retry", "discard"])
def test_the_key_gives_what_came_of_the_letter(tree, teller, act):
    with once("key"):
        half_move(tree, teller)
    getattr(tree, act)(*tree.dead_letters())
    with once("key"):
        if act == "retry":
            assert teller.move(30) == 1
        else:
            with pytest.raises(NotRunning) as raised:
                teller.move(30)
            assert not hasattr(raised.value, "__notes__")
    assert balances(tree) == (70, 130 if act == "retry" else 100)


def test_a_letter_is_kept_and_resumed_through_a_crash(tree, teller, faults, letter_crash_point):
    with faults.crash_at(teller, letter_crash_point):
        half_move(tree, teller)
        tree.retry(*tree.dead_letters())
    assert (balances(tree), teller.count(), tree.dead_letters()) == ((70, 130), 1, [])


@around_the_commit
def test_a_retry_counts_once_wherever_its_server_dies(tree, teller, faults, crash_point):
    half_move(tree, teller)
    with faults.crash_at(teller, crash_point):
        tree.retry(*tree.dead_letters())
    assert (balances(tree), teller.count(), tree.dead_letters()) == ((70, 130), 1, [])


def test_a_resend_does_not_resume_a_call_again_though_a_retry_came_between(tree, teller):
    cause(tree, "b", "stop")
    with once("key"), pytest.raises(NotRunning):
        teller.move(30)
    for since in None, 0:
        teller.count()
        mailbox = raw_mailbox(teller)
        mailbox.send(Call("again", "move", (30,), {}, since, key="key").encode())
        assert Reply.decode(mailbox.wait(30)).letter
        tree.retry(*tree.dead_letters())
    assert len(notes(tree.directory / "runs")) == 4


def test_a_resumed_call_that_diverges_is_still_one_letter(tree, teller):
    half_move(tree, teller)
    mend = cause(tree, "teller.before", "refuse")
    tree.retry(*tree.dead_letters())
    [letter] = tree.dead_letters()
    assert (letter.cause[:8], letter.done) == ("Diverged", (("a", "withdraw"),))
    mend(), tree.retry(letter)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


@pytest.mark.parametrize("name", ["teller", "b"])
def test_a_call_that_ran_out_of_time_is_run_again_by_a_retry(supervised, spec, name):
    mend = cause(tree := supervised(spec, timeout=0.5), name, "hang")
    with pytest.raises(Unanswered):
        tree.proxy("teller").move(30)
    [letter] = wait_until(tree.dead_letters)
    assert letter.done == (("a", "withdraw"),)
    mend(), tree.retry(letter)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_an_inner_call_whose_outcome_is_unknown_is_not_repeated(tree, teller, faults, diary):
    mend = cause(tree, "b", diary)
    with ThreadPoolExecutor(2) as threads:
        call = threads.submit(teller.move, 30)
        wait_until(lambda: notes(diary))
        faults.freeze(teller), note(diary, "go")
        wait_until(lambda: tree.proxy("b").balance() == 130)
        tree.terminate_child("b"), faults.kill(teller)
        assert isinstance(call.exception(), NotRunning)
    mend(), tree.restart_child("b"), tree.retry(*tree.dead_letters())
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)], ids=str)
def test_no_order_of_retries_in_a_chain_repeats_an_effect(tree, order):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        tree.proxy("front").relay("tellers/x", "teller")
    letters = tree.dead_letters()
    assert [(letter.sender, letter.is_inner, letter.done) for letter in letters] == [
        ("tellers/x", True, (("a", "withdraw"),)),
        ("front", True, (("teller", "move"),)),
        (None, False, (("tellers/x", "relay"),)),
    ]
    tree.retry(letters[order[0]])
    assert [letter.id for letter in tree.dead_letters()] == [letter.id for letter in letters]
    mend()
    for at in order:
        with suppress(Refusal):
            tree.retry(letters[at])
        assert (balances(tree), letters[at] in tree.dead_letters()) == ((70, 130), False)
        assert at != 2 or tree.dead_letters() == []


def command(tree, *args):
    words = [sys.executable, "-m", "supervisor", "letters", tree.directory, *args]
    return subprocess.run(words, capture_output=True, text=True)


def test_retrying_all_leaves_an_inner_call_whose_caller_has_made_up_for_it(tree):
    mend_b, mend_front = cause(tree, "b", "stop"), cause(tree, "front", "bug")
    with pytest.raises(KeyError):
        tree.proxy("front").move_or_refund()
    inner, outer = tree.dead_letters()
    assert "teller.move, a.deposit" in command(tree).stdout
    assert json.loads(command(tree, "--json").stdout)[0]["done"] == [["a", "withdraw"]]
    again = command(tree, "--retry", "all")
    assert (again.returncode, f"{outer.id} failed again: KeyError" in again.stderr) == (1, True)
    mend_b(), mend_front()
    retried = command(tree, "--retry", "all")
    assert (retried.returncode, f"Left {inner.id}" in retried.stdout) == (0, True)
    assert (balances(tree), tree.dead_letters()) == ((100, 100), [inner])


def test_what_threads_did_is_kept_and_not_repeated(tree, teller):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        teller.move_by_threads(30)
    [letter] = tree.dead_letters()
    assert letter.done == (("a", "withdraw"),)
    mend(), tree.retry(letter)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_resumed_call_gives_a_timer_the_id_that_it_has_told_of(tree, teller):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        teller.move_and_remind(30)
    mend(), tree.retry(*tree.dead_letters())
    [timer] = log_lines(tree.directory / "teller.jsonl")[-1]["casts"]
    assert log_lines(tree.directory / "a.jsonl")[1]["events"] == [{"memo": timer["id"]}]


def test_a_log_moves_to_format_3_only_when_a_record_needs_it(tree, teller, faults):
    with once("key"):
        teller.move(1)
    tree.proxy("front").order("a", "withdraw", 1000), faults.settle(tree)
    half_move(tree, tree.proxy("tellers/x"))
    logs = "b", "a", "teller", "front", "tellers/x"
    formats = [log_lines(tree.directory / f"{name}.jsonl")[0]["format"] for name in logs]
    assert formats == [1, 3, 3, 3, 3]


@pytest.mark.parametrize("way", [("teller",), ("tellers/x", "teller")], ids=len)
def test_a_call_is_finished_once_its_payee_has_room(tree, faults, way):
    front = tree.proxy("front")
    with faults.disk_full(tree.proxy("b")), once("key"):
        for _ in range(2):
            with pytest.raises(DiskError, match="may have taken effect"):
                front.relay(*way)
        assert (tree.proxy("teller").count(), balances(tree)) == (0, (70, 100))
        let_pass(0.5)
        assert notes(tree.directory / "runs") == ["teller"]
    with once("key"):
        assert front.relay(*way) == 1
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])
    assert [info.restarts for info in tree.which_children() if info.restarts] == []


@pytest.mark.parametrize("full", ["a", "b"])
def test_a_cast_waits_for_room_in_any_log_that_it_writes(tree, faults, full):
    with faults.disk_full(tree.proxy(full)):
        tree.proxy("front").order("teller", "move", 30)
        with pytest.raises(AssertionError, match="undelivered"):
            faults.settle(tree, seconds=0.7)
    faults.settle(tree)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_full_disk_at_the_first_inner_call_is_no_bug(tree, teller, faults):
    with faults.disk_full(tree.proxy("a")), pytest.raises(DiskError, match="did not take effect"):
        teller.move(30)
    assert (balances(tree), child(tree, "teller").restarts) == ((100, 100), 0)


def test_nor_is_it_a_bug_when_a_rerun_is_given_that_error_again(tree, teller, faults, diary):
    with faults.disk_full(tree.proxy("a")), pytest.raises(DiskError, match="did not take effect"):
        teller.withdraw_and_die(30, diary)
    assert (teller.count(), child(tree, "teller").restarts) == (0, 1)


def test_two_servers_that_wait_for_each_others_room_both_finish(tree, faults, diary):
    a, b = tree.proxy("a"), tree.proxy("b")
    with faults.disk_full(b), pytest.raises(DiskError):
        try:
            a.pay("b", 30)
        finally:
            faults.freeze(a)
    with ThreadPoolExecutor(1) as thread:
        mend = cause(tree, "b.pay", diary)
        call = thread.submit(b.pay, "a", 5)
        wait_until(lambda: notes(diary))
        mend(), note(diary, "go"), faults.thaw()
        call.result()
    wait_until(lambda: balances(tree) == (75, 125))
    assert (tree.proxy("c").balance(), tree.dead_letters()) == (102, [])


def test_a_retry_that_is_held_up_forgets_no_effect(tree, teller, faults):
    mend = cause(tree, "b", "stop")
    with pytest.raises(RuntimeError):
        tree.proxy("front").move_or_complain()
    mend()
    with faults.disk_full(tree.proxy("c")):
        with pytest.raises(DiskError):
            teller.pay_each({"a": 0, "c": 1})
        with pytest.raises(DiskError):
            tree.retry(tree.dead_letters()[-1])
    wait_until(lambda: not tree.dead_letters())
    assert balances(tree) == (70, 130)


@pytest.mark.parametrize("method", ["move_or_refund_by_threads", "move_or_refund_by_a_thread"])
def test_a_refusal_that_a_thread_met_or_made_up_for_stays_one(tree, teller, method):
    mend_b, mend_teller = cause(tree, "b", "refuse"), cause(tree, "teller", "bug")
    with pytest.raises(KeyError):
        getattr(teller, method)()
    mend_b(), mend_teller(), tree.retry(*tree.dead_letters())
    assert (balances(tree), tree.dead_letters()) == ((100, 100), [])


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_resumed_thread_reads_what_it_read_and_must_do_what_it_did(tree, teller, has_changed):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        teller.sweep()
    mend()
    if has_changed:
        teller.move(0)
    tree.retry(*tree.dead_letters())
    causes = [letter.cause[:8] for letter in tree.dead_letters()]
    assert (causes, balances(tree)[0]) == (["Diverged"] * has_changed, 0)
    assert has_changed or balances(tree) == (0, 200)


def test_a_thread_does_not_make_up_for_a_call_that_only_waits_for_room(tree, teller, faults):
    with faults.disk_full(tree.proxy("b")), pytest.raises(DiskError):
        teller.pay_or_refund_in_a_thread()
    assert (teller.count(), balances(tree), tree.dead_letters()) == (0, (70, 130), [])


def test_a_threads_call_that_was_under_way_at_a_kill_is_missed_if_it_changes(
    tree, teller, faults, diary
):
    cause(tree, "b", diary)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(teller.deposit_own_pid_by_thread)
        wait_until(lambda: notes(diary))
        faults.kill(teller), note(diary, "go")
        assert isinstance(call.exception(), Diverged)
    assert tree.dead_letters()[0].done == (("b", "deposit"),) * 2


def test_threads_calls_that_differ_only_in_their_keys_are_told_apart(tree, teller, diary):
    teller.withdraw_under_keys(diary)
    assert balances(tree) == (80, 100)


def test_each_failed_call_of_a_fan_out_is_made_afresh(tree, teller):
    mend_b, mend_c = cause(tree, "b", "stop"), cause(tree, "c", "stop")
    with pytest.raises(NotRunning):
        teller.fan_out()
    mend_b(), mend_c(), tree.retry(*tree.dead_letters())
    assert (*balances(tree), tree.proxy("c").balance(), tree.dead_letters()) == (40, 130, 130, [])


def test_a_threads_call_that_took_effect_needs_its_target_no_more(tree, teller):
    mend_teller = cause(tree, "teller", "bug")
    with pytest.raises(KeyError):
        teller.pay_by_thread_or_refund()
    mend_b = cause(tree, "b", "stop")
    mend_teller(), tree.retry(*tree.dead_letters()), mend_b()
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_not_yet_after_an_effect_of_the_calls_own_thread_is_a_bug(tree, teller):
    for _ in range(2):
        with once("key"), pytest.raises(RuntimeError, match="NotYet came after"):
            teller.withdraw_by_thread_and_wait()
    assert (balances(tree), len(tree.dead_letters())) == ((70, 100), 1)


def test_a_letter_that_no_retry_can_finish_says_so(tree, teller):
    cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        teller.pay_and_tell()
    assert "past deposit() on 'b', so a retry gets the same" in tree.dead_letters()[0].cause


def test_a_key_resumes_a_call_with_its_arguments_as_they_were_first_given(tree, teller):
    mend = cause(tree, "b", "stop")
    with once("key"), pytest.raises(NotRunning):
        teller.pay_each({"a": 1, "b": 2})
    mend()
    with once("key"):
        teller.pay_each({"b": 2, "a": 1})
    assert (balances(tree), tree.dead_letters()) == ((101, 102), [])


def test_a_cast_that_is_refused_halfway_down_a_chain_is_one_letter(tree, faults):
    mend = cause(tree, "b", "refuse")
    tree.proxy("front").order("front", "relay", "tellers/x", "teller"), faults.settle(tree)
    for _ in range(2):
        [letter] = tree.dead_letters()
        tree.retry(letter)
    mend(), tree.retry(letter)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_call_that_went_on_past_an_unfinished_one_says_so_and_ends_after_it(tree):
    mend = cause(tree, "b", "stop")
    with pytest.raises(NotRunning):
        tree.proxy("front").move_and_tell()
    inner, outer = tree.dead_letters()
    assert "went on past move() on 'teller'" in outer.cause
    mend(), tree.retry(outer)
    assert (balances(tree), len(tree.dead_letters())) == ((70, 100), 2)
    tree.retry(inner), tree.retry(outer)
    assert (balances(tree), tree.dead_letters()) == ((70, 130), [])


def test_a_thread_that_meets_a_full_disk_holds_up_no_read_and_no_parked_call(tree, teller, faults):
    with faults.disk_full(tree.proxy("b")):
        with pytest.raises(DiskError, match="may have taken effect"):
            teller.move_by_threads(30)
        with pytest.raises(NotYet):
            teller.wait(0.5)
        assert (teller.count(), notes(tree.directory / "runs")) == (0, ["teller"])
    wait_until(lambda: balances(tree) == (70, 130))


def test_a_large_record_waits_for_all_the_room_that_it_needs(spec, tmp_path):
    with spec.start(tmp_path) as tree:
        teller, process = tree.proxy("teller"), psutil.Process(tree.pid("teller"))
        process.rlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
        with pytest.raises(DiskError, match="may have taken effect"):
            teller.move_and_keep(200_000)
        assert (teller.count(), teller.count(), notes(tmp_path / "runs")) == (0, 0, ["teller"])
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (teller.count(), balances(tree)) == (2, (70, 130))


def test_the_letter_of_a_server_on_demand_needs_only_a_proxy(tree):
    half_move(tree, tree.on_demand(child := Child("extra", Teller)))
    tree.sleep_child("extra"), gc.collect()
    with pytest.raises(UnknownChild, match="on_demand"):
        tree.retry(*tree.dead_letters())
    extra = tree.on_demand(child)
    tree.retry(*tree.dead_letters())
    assert (balances(tree), extra.count()) == ((70, 130), 1)


@pytest.mark.parametrize("size", [1, 5 << 20], ids=["frozen", "a long answer"])
def test_a_server_whose_answer_was_sent_is_not_taken_to_wait(supervised, faults, diary, size):
    tree = supervised(Supervisor([Child("a", Partner), Child("b", Partner)]))
    with ThreadPoolExecutor(2) as threads:
        asking = threads.submit(tree.proxy("b").ask, "a", diary, size)
        wait_until(lambda: notes(diary))
        let_pass(0.3)  # By now b has reported its wait.
        faults.freeze(tree, "b"), note(diary, "go")
        greeting = threads.submit(tree.proxy("a").greet, "b")
        wait_until((tree.directory / "greeting").exists)
        let_pass(1.2)
        faults.thaw()
        assert (asking.result(), greeting.result()) == (size, "me")


def test_a_deadlock_in_which_nothing_was_done_leaves_no_letter(supervised, diary):
    tree = supervised(Supervisor([Child("a", Partner), Child("b", Partner)]))
    a, b = tree.proxy("a"), tree.proxy("b")
    a.meet("b"), b.meet("a")
    with ThreadPoolExecutor(2) as threads:
        calls = threads.submit(a.meet, "b", diary), threads.submit(b.meet, "a", diary)
    assert [type(call.exception()) for call in calls] == [Deadlock, type(None)]
    assert (calls[0].exception().maybe_applied, tree.dead_letters()) == (False, [])


def test_a_workers_call_does_not_make_a_bug_of_another_calls_wait(supervised, diary):
    tree = supervised(Supervisor([Child("a", Partner), Child("c", Account)]))
    tree.proxy("a").hand_over(diary)
    with pytest.raises(NotYet):
        tree.proxy("a").wait(diary)
    assert (tree.proxy("c").balance(), tree.dead_letters()) == (1, [])


def test_a_deadlock_denies_no_effect_of_a_call_that_has_given_way(supervised, faults, diary):
    class Curious(Partner):
        def on_start(self):
            if Path(diary).exists():
                pause(diary), self.tree.proxy("b").meet("a")

    class Payer(Partner):
        def pay(self):
            self.tree.proxy("c").deposit(1), self.tree.proxy("s").name()

        def have_paid(self):
            self.tree.proxy("b").pay()

    children = [Child("a", Payer), Child("b", Payer), Child("c", Account), Child("s", Curious)]
    tree = supervised(Supervisor(children))
    tree.proxy("a").meet("b"), Path(diary).touch(), faults.kill(tree, "s")
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(tree.proxy("a").have_paid)
        wait_until(tree.proxy("c").balance), note(diary, "go")
        assert (type(call.exception()), call.exception().maybe_applied) == (Deadlock, True)
