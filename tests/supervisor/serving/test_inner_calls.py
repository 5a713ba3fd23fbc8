"""Races between a method's look-ups and its threads' calls, played in one thread, in each order."""

from threading import RLock
from types import SimpleNamespace

import pytest

from supervisor._core.context import Address
from supervisor._core.messages import Call, Reply
from supervisor._core.steps import Answer, Step, Steps
from supervisor._core.values import Values
from supervisor._serving.inner_calls import InnerCalls
from supervisor._store.pending import Intent, Pending

CALL = Call("by-thread", "deposit", (), {})
NOT_SEEN, DONE = Reply(0, None, took_effect=False), Reply(0, 30, took_effect=True)


class Rerun:
    """An earlier run's thread has sent `CALL`, and what came of it is not known."""

    def __init__(self, answer):
        intent = Intent("outer", "", 0, "pay", None, [], False, "boss", 0, None, None, "")
        pending = Pending(intent)
        pending.put(Steps.BY_THREAD, Step(CALL.id, "", "payee", CALL.method, "", answer=answer))
        journal = SimpleNamespace(path="boss", lock=RLock(), note=lambda *_, sync: None)
        self.steps = pending.steps
        self._inner = InnerCalls(pending, journal, Values(object), "home")

    def thread_sends(self):
        assert self._inner.old_thread_reply(CALL, None) is None
        self._step = self._inner.begin_thread_call(Address("home", "payee"), CALL, is_shared=False)

    def thread_hears(self):
        self._inner.end_thread_call(self._step, CALL, None, DONE)

    def look_up(self, *meanwhile):
        """The target has not seen the call yet. Returns whether it was asked."""
        questions = []

        def send(question, _before_sending):
            questions.append(question)
            for act in meanwhile:
                act()
            return NOT_SEEN

        self._inner.look_up(0, lambda _: send)
        return bool(questions)


@pytest.fixture(params=[None, Answer(None, "unheard", None, False)], ids=["killed", "resumed"])
def rerun(request):
    return Rerun(request.param)


def test_a_look_up_settles_a_call_that_no_thread_has_sent_again(rerun):
    assert rerun.look_up() and not rerun.steps.took_effect()


def test_a_call_that_is_under_way_is_not_looked_up(rerun):
    rerun.thread_sends()
    assert not rerun.look_up()


def test_a_late_look_up_does_not_deny_a_call_that_has_left_meanwhile(rerun):
    assert rerun.look_up(rerun.thread_sends) and rerun.steps.took_effect()


def test_a_late_look_up_does_not_overwrite_a_threads_answer(rerun):
    assert rerun.look_up(rerun.thread_sends, rerun.thread_hears)
    assert rerun.steps.by_threads[CALL.id].answer == Answer(True, "value", 30)
