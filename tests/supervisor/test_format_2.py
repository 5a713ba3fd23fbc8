"""A backup that was taken in log format 2, with work under way, opens whole."""

import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from supervisor import repair
from supervisor.calls import once
from supervisor.errors import KeyReused, Refusal
from tests.cases import in_one_test
from tests.helpers import wait_until
from tests.supervisor.format_2 import SPEC, Point, Price, Side, Size

BACKUP = Path(__file__).parent / "data" / "format-2"
YEAR = 365 * 24 * 3600
FAR_TIMER = "5ca57b9b41a4de48e2fc-1"  # Kim's, which is due in the 2320s.
DIARY = [
    "rain",
    # These three were stored as plain JSON, which made text of a key and lists of tuples.
    {"lines": {"1": 5}, "pair": [1, 2]},
    [[1, 2], "large"],
    {"$tuple": [1]},
    # These three were stored with their types.
    {"lines": {1: Decimal(5)}, "pair": (1, 2)},
    [Point(1, 2), Size.LARGE, date(2026, 12, 31), {b"hi"}],
    Price(Decimal("1.50"), Side.CREDIT),
    # These came from calls under keys.
    {"ordered": "tea", "count": 1},
    {"ordered": "jam", "count": 2},
    {"2": "two", "1": "one"},
    {"paid": Decimal("1.00")},
]
INBOX = ["delivered", "first", {1: Decimal("2.50")}]  # The last two were yet to be delivered.


@pytest.fixture
def tree(supervised, tmp_path):
    copy = shutil.copytree(BACKUP, tmp_path / "copy")
    return supervised(SPEC, copy, preload=["tests.supervisor.format_2"])


def balances(tree, *names):
    return [tree.proxy(f"accounts/{name}").balance() for name in names]


def letter_about(tree, *args):
    [letter] = [letter for letter in tree.dead_letters() if letter.args == args]
    return letter


def test_its_logs_are_sound_and_its_members_are_listed(tree):
    assert repair.check(BACKUP) == []
    members = {"ann", "cy", "di", "eva", "gus", "hal", "jo", "kim", "lo", "Åsa"}
    assert set(tree.members("accounts")) - {"bo"} == members  # Bo is about to get his first record.


def test_events_come_back_as_they_did(tree, faults):
    diary = tree.proxy("diary")
    assert repr(diary.read()) == repr(DIARY)  # Equality would take a Point for a tuple.
    diary.write("sun")
    faults.kill(diary)
    assert repr(diary.read()) == repr([*DIARY, "sun"])


@in_one_test(
    ("key", "path", "call", "reply"),
    [
        ("default left out", "diary", lambda diary: diary.order("tea"), [8, "tea"]),
        ("by name", "diary", lambda diary: diary.order(count=2, item="jam"), [9, "jam"]),
        ("by name", "diary", lambda diary: diary.order("jam", 2), [9, "jam"]),
        ("int keys", "diary", lambda diary: diary.write({2: "two", 1: "one"}), 10),
        (
            "decimal",
            "diary",
            lambda diary: diary.pay(Decimal("1.00")),
            Price(Decimal("1.00"), Side.CREDIT),
        ),
        ("member", "accounts/Åsa", lambda account: account.deposit(5), None),
        ("inner calls", "teller", lambda teller: teller.move("Åsa", "jo", 10), 1),
    ],
)
def test_the_same_call_under_a_key_gives_the_first_reply(tree, key, path, call, reply):
    with once(key):
        assert call(tree.proxy(path)) == reply
    assert tree.proxy("diary").read() == DIARY
    assert balances(tree, "Åsa", "jo") == [95, 110]


def test_another_call_under_a_key_is_refused(tree):
    with once("default left out"), pytest.raises(KeyReused):
        tree.proxy("diary").order("coffee")


def test_undelivered_casts_arrive_once_and_in_order(tree, faults):
    wait_until(lambda: len(tree.proxy("inbox").read()) >= len(INBOX))
    faults.settle(tree)
    assert tree.proxy("inbox").read() == INBOX


def test_an_overdue_timer_fires_once(tree, faults):
    faults.settle(tree)
    assert balances(tree, "lo") == [111]


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_far_timer_waits_for_its_time(tree, faults, is_cancelled):
    faults.settle(tree)
    assert tree.proxy("inbox").read() == INBOX
    if is_cancelled:
        tree.proxy("accounts/kim").cancel(FAR_TIMER)
    faults.skip_time(tree, 301 * YEAR)
    faults.settle(tree)
    assert tree.proxy("inbox").read() == INBOX + ([] if is_cancelled else ["centuries ahead"])


def test_an_interrupted_call_is_finished_with_no_caller(tree):
    """The teller was killed between Ann's withdrawal and Bo's deposit."""
    wait_until(lambda: balances(tree, "bo") == [130])
    with once("interrupted"):
        assert tree.proxy("teller").move("ann", "bo", 30) == 2
    assert balances(tree, "ann", "bo") == [70, 130]
    assert tree.proxy("teller").moved() == [["Åsa", "jo", 10], ["ann", "bo", 30]]


def test_all_dead_letters_are_listed(tree):
    """Di was frozen, and refused Cy's money. The clerk's rerun for Eva made another inner call."""
    letters = tree.dead_letters()
    assert [(each.sender, each.target, each.method, each.args) for each in letters] == [
        ("accounts/gus", "accounts/hal", "deposit", (7,)),
        ("accounts/gus", "clerk", "move", ("cy", "di", 30)),
        (None, "clerk", "move", ("eva", "fay", 30)),
    ]
    assert [each.cause.partition(":")[0] for each in letters] == ["Refusal", "Refusal", "Diverged"]
    assert balances(tree, "hal", "cy", "di", "eva", "fay") == [100, 70, 100, 70, 100]


def test_a_refused_cast_can_be_retried(tree, faults):
    tree.proxy("accounts/hal").freeze(False)
    tree.retry(letter_about(tree, 7))
    faults.settle(tree)
    assert balances(tree, "hal") == [107]
    assert [letter.method for letter in tree.dead_letters()] == ["move", "move"]


@pytest.mark.parametrize("payer", ["cy", "eva"])
def test_a_letter_that_may_be_half_done_is_not_retried(tree, faults, payer):
    tree.proxy("accounts/di").freeze(False)
    [letter] = [letter for letter in tree.dead_letters() if letter.args[0] == payer]
    with pytest.raises(Refusal, match="may be half done"):
        tree.retry(letter)
    faults.settle(tree)
    assert (letter.done, balances(tree, payer), len(tree.dead_letters())) == (None, [70], 3)
    tree.discard(letter)
    assert letter not in tree.dead_letters()
