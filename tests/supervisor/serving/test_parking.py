"""`NotYet`: a refusal that waits."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor._core.messages import PARKED, Call, Reply
from supervisor.server import NotYet
from supervisor.tree import Child, Family, Supervisor
from tests.casting import Node
from tests.helpers import child, let_pass, raw_mailbox, wait_until
from tests.servers import note, notes


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Child("b", Node), Family("f", Node)])


def park(proxy, key=None):
    mailbox = raw_mailbox(proxy)
    call = Call(f"raw{id(mailbox)}", "take", (), {}, key=key, sent_at=time.monotonic())
    mailbox.send(call.encode())
    assert mailbox.wait(30) == PARKED
    return mailbox


def test_parked_calls_are_served_oldest_first_while_others_go_on(a):
    mailboxes = [park(a) for _ in range(3)]
    assert a.items() == []
    a.run(lambda node: [node.put(item) for item in "xyz"])
    assert [Reply.decode(mailbox.wait(30)).value for mailbox in mailboxes] == list("xyz")


def test_a_call_whose_caller_has_gone_takes_nothing(a):
    gone, stays = park(a), park(a)
    gone.close()
    a.put("x")
    assert Reply.decode(stays.wait(30)).value == "x"


def test_the_caller_gets_it_when_the_time_is_up_and_that_is_no_hang(supervised, spec):
    tree, began = supervised(spec, timeout=0.5), time.monotonic()
    with pytest.raises(NotYet, match="after 1.5 s"):
        tree.proxy("a").take(1.5)
    assert time.monotonic() - began >= 1.5
    assert child(tree, "a").restarts == 0


def test_a_parked_call_survives_more_kills_than_another_would(supervised, spec, faults, diary):
    tree = supervised(spec, timeout=0.5)
    a = tree.proxy("a")
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.run, lambda node: (note(diary, "ran"), node.take())[1])
        for runs in range(1, 6):
            wait_until(lambda runs=runs: len(notes(diary)) == runs or call.done())
            let_pass(0.5)
            faults.kill(a)
        a.put("x")
        assert call.result() == "x"


def test_its_seconds_count_from_the_first_send(a):
    mailbox = raw_mailbox(a)
    mailbox.send(Call("raw", "take", (600,), {}, 0, sent_at=time.monotonic() - 600).encode())
    with pytest.raises(NotYet):
        Reply.decode(mailbox.wait(30)).result()


def test_it_reads_afresh_each_time(tree, a, diary):
    def wait_for_b(node):
        found = node.tree.proxy("b").items()
        note(diary, "ran")
        if not found:
            raise NotYet
        return found

    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.run, wait_for_b)
        wait_until(lambda: notes(diary))
        tree.proxy("b").put("x"), a.put("a change")
        assert call.result() == ["x"]


def test_it_is_a_bug_after_an_inner_write_and_a_dead_letter_in_a_delivery(tree, a, faults):
    with pytest.raises(RuntimeError, match="NotYet came after an inner call"):
        a.run(lambda node: (node.tree.proxy("b").put(1), node.take()))
    a.send("f/x", 600, method="take")
    faults.settle(tree)
    assert [letter.cause[:6] for letter in tree.dead_letters()] == ["Runtim", "NotYet"]


@pytest.mark.parametrize("seconds", [-1, float("nan"), "soon"])
def test_bad_seconds_are_refused(seconds):
    with pytest.raises(ValueError, match="number of seconds"):
        NotYet(seconds)


class Watched(Node):
    def __init__(self, diary):
        super().__init__()
        self.diary = diary

    def take(self):
        note(self.diary, "ran")
        return super().take()


def test_an_item_wakes_only_the_calls_that_may_get_it(supervised, diary):
    a = supervised(Supervisor([Child("a", Watched, (diary,))])).proxy("a")
    mailboxes = [park(a) for _ in range(50)]
    for item in range(50):
        a.put(item)
    assert [Reply.decode(mailbox.wait(30)).value for mailbox in mailboxes] == list(range(50))
    assert len(notes(diary)) == 3 * 50 - 1  # To park, to take, and to find the list empty again.


def test_a_parked_repeat_gets_the_reply_of_the_call_under_its_key(a):
    first, other, repeat = park(a, "k"), park(a, "other"), park(a, "k")
    a.put("x")
    assert [Reply.decode(mailbox.wait(10)).value for mailbox in (first, repeat)] == ["x", "x"]
    assert other.wait(0) is None
