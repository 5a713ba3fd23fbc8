import subprocess
import sys
from dataclasses import dataclass

import pytest

from supervisor._core.retries import Retries
from supervisor.errors import EraseRefused
from supervisor.server import NotYet, Server, cast, retried, step
from supervisor.tree import Child, Family, Supervisor
from tests.cases import in_one_test
from tests.helpers import child, log_lines, wait_until
from tests.servers import notes
from tests.supervisor.serving.outsiders import Payer


@pytest.fixture
def spec():
    return Supervisor([Child("a", Payer), Family("all", Payer)])


@pytest.fixture
def let_it_try(tree, faults):
    def skip(times):
        faults.settle(tree)
        for _ in range(times):
            faults.skip_time(tree, 10)
            faults.settle(tree)

    return skip


def test_a_failed_delivery_is_resumed_with_no_restart_and_holds_up_no_other(
    tree, a, diary, let_it_try
):
    a.renew_and_add(diary, 2)
    let_it_try(0)
    assert (a.events()[0], tree.dead_letters()) == ("next", [])
    let_it_try(3)
    _, *keys = notes(diary)
    assert (len(keys), len(set(keys)), a.events()) == (3, 1, ["next", "begun", 4])
    assert (tree.dead_letters(), child(tree, "a").restarts) == ([], 0)


def test_it_ends_as_one_dead_letter_which_can_be_retried(tree, a, diary, let_it_try):
    a.later("renew", diary, 4)
    let_it_try(4)
    [letter] = tree.dead_letters()
    assert (letter.method, letter.args, len(notes(diary))) == ("renew", (diary, 4), 1 + 3)
    wait_until(lambda: "in provider" in (tree.directory / "supervisor.log").read_text())
    tree.retry(letter)
    let_it_try(1)
    assert (len(tree.dead_letters()), len(notes(diary))) == (1, 1 + 4)
    tree.retry(letter)
    assert (tree.dead_letters(), a.events(), child(tree, "a").restarts) == ([], ["begun", 6], 0)


def test_tries_count_through_kills_and_sleep_and_share_their_time(tree, faults, diary, let_it_try):
    tree.proxy("all/bo").later("ping", diary, "os")
    let_it_try(0)
    tree.sleep_child("all/bo")
    for _ in range(4):
        faults.kill(tree)
        let_it_try(1)
    lines = log_lines(tree.directory / "all" / "bo.jsonl")  # A kill may have rerun a try.
    assert [line["letter"]["tries"] for line in lines if "letter" in line] == [1, 2, 3]
    assert (len(set(notes(diary))), len(tree.dead_letters())) == (1, 1)


@pytest.mark.parametrize("point", ["before_letter", "after_sync", "after_delivery"])
def test_a_kill_in_a_try_adds_no_try(tree, a, faults, diary, let_it_try, point):
    a.later("renew", diary, 9)
    with faults.crash_at(a, point):
        a.renew_and_add(f"{diary}2", 9)
        let_it_try(4)
    assert [len(notes(diary)), len(notes(f"{diary}2")), len(tree.dead_letters())] == [4, 4, 2]


def test_a_refusal_another_error_and_a_waiting_caller_get_no_second_try(tree, a, diary, let_it_try):
    a.later("ping", diary, "refusal")
    a.later("ping", diary, "value")
    with pytest.raises(OSError, match="no"):
        a.ping(diary, "os")
    let_it_try(2)
    assert (len(notes(diary)), len(tree.dead_letters())) == (3, 2)


def test_only_an_operator_may_give_the_step_that_raised_other_arguments(tree, a, diary, let_it_try):
    a.later("pay_with_a_new_key", diary)
    let_it_try(2)
    [letter] = tree.dead_letters()
    assert ("with other arguments" in letter.cause, len(notes(diary))) == (True, 1)
    tree.retry(letter)
    assert len(set(notes(diary))) == 2


@dataclass
class Receipt:
    ref: str


def refuse():
    raise OSError("no")


class Patient(Server):
    def __init__(self, name):
        pass

    def begin(self):
        cast(self.ping)

    @retried(times=1000)
    def ping(self):
        step(self._pay)
        step(refuse)

    def _pay(self) -> Receipt:
        return Receipt("r")


class Forgetful(Server):
    def __init__(self, name):
        pass


def test_a_delivery_between_tries_must_fit_new_code_and_keeps_its_member(supervised, faults):
    tree = supervised(Supervisor([Family("all", Patient)]))
    tree.proxy("all/bo").begin()
    faults.settle(tree)
    faults.assert_opens(Supervisor([Family("all", Patient)]), tree.directory)
    with pytest.raises(AssertionError, match="cast to retry that does not fit"):
        faults.assert_opens(Supervisor([Family("all", Forgetful)]), tree.directory)
    with pytest.raises(AssertionError, match=r"has run step _pay.*Receipt"):
        faults.assert_opens(Supervisor([Family("all", Payer)]), tree.directory)
    with pytest.raises(EraseRefused, match="being retried") as refusal:
        tree.erase("all/bo")
    discard = ["letters", tree.directory, *str(refusal.value).split()[-2:]]
    subprocess.run([sys.executable, "-m", "supervisor", *discard], check=True)
    tree.erase("all/bo")


def test_the_pause_doubles_up_to_an_hour():
    pauses = [Retries(5000, Exception).pause_after(n) for n in (1, 2, 3, 12, 13, 4999, 5000)]
    assert pauses == [1, 2, 4, 2048, 3600, 3600, None]


def plain():
    pass


class Methods:
    def _private(self):
        pass

    def on_start(self):
        pass

    async def fetch(self):
        pass


@in_one_test(
    ("misuse", "says"),
    [
        (lambda: retried(Patient.begin), r"write @retried\(\)"),
        (lambda: retried(0), "1 or more"),
        (lambda: retried(on=[OSError]), "a tuple"),
        (lambda: retried(on=()), "a tuple"),
        (lambda: retried(on=KeyboardInterrupt), "an exception class"),
        (lambda: retried(on=(OSError, NotYet)), "leave NotYet out"),
        (lambda: retried()(plain), "in no class"),
        (lambda: retried()(Methods), "a server's method"),
        (lambda: retried()(Methods._private), "a public method"),
        (lambda: retried()(Methods.on_start), "a public method"),
        (lambda: retried()(Methods.fetch), "async"),
        (lambda: retried()(Patient.ping), "twice"),
    ],
)
def test_misuse_says_what_to_write(misuse, says):
    with pytest.raises((TypeError, ValueError), match=says):
        misuse()
