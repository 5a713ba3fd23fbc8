"""Promise 9: a bug is loud and leaves no trace, and a caller's mistake restarts nothing."""

import functools
import re
import sys
import threading

import pytest

from supervisor._core.messages import StartChild
from supervisor._store import operator_log
from supervisor.errors import RemoteError, StartError, SupervisorError, TooLarge, UnknownChild
from supervisor.server import Refusal
from supervisor.tree import Child, Supervisor
from tests.cases import in_one_test
from tests.helpers import child, restarted, wait_until
from tests.servers import Counter, Locked, Picky, Rogue, Unloadable, Wordy, wait_for_ever

PAST_THE_LIMIT = 65 << 20


@pytest.fixture
def spec():
    return Supervisor([Child("a", Rogue)])


def test_a_bug_reaches_the_caller_with_its_traceback_and_restarts_the_server(tree, a):
    a.add()
    pid = tree.pid("a")
    with pytest.raises(KeyError, match="oops") as caught:
        a.throw(KeyError, "oops")
    assert 'servers.py", line' in str(caught.value.__cause__)
    assert restarted(tree, "a", pid) and a.value() == 1
    assert child(tree, "a").last_exit.startswith("KeyError: 'oops'\nTraceback")
    assert child(tree, "a").restarts == 1


@pytest.mark.parametrize(
    ("thrown", "caught", "message"),
    [
        ((Picky, 7, "home"), Picky, "^code 7 at home$"),
        ((Wordy, "cake"), Wordy, "^no cake today$"),
        ((Locked,), Locked, "^holds a lock$"),
        ((FileNotFoundError, 2, "Gone", "x"), FileNotFoundError, "Gone: 'x'"),
        ((EOFError, "not the pipe's"), EOFError, "not the pipe's"),
        ((SystemExit, 0), RemoteError, "SystemExit"),
        ((KeyboardInterrupt,), RemoteError, "KeyboardInterrupt"),
    ],
)
def test_any_exception_arrives(a, thrown, caught, message):
    with pytest.raises(caught, match=message):
        a.throw(*thrown)
    assert a.add() == 1


def test_an_exception_that_the_caller_cannot_load_arrives_as_text(a):
    def throw():
        raise ValueError(Unloadable())

    with pytest.raises(RemoteError, match="ValueError"):
        a.call(throw)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a.add_then_throw(ValueError), ValueError, "after emitting"),
        (lambda a: a.add_then_throw(Refusal), Refusal, "after emitting"),
        (lambda a: a.add_and_return(object), TypeError, "reply must be stored"),
        (lambda a: a.emit_this({"added": 1j}), TypeError, "event must be JSON"),
        (lambda a: a.emit_this({"added": float("nan")}), TypeError, "event must be JSON"),
        (lambda a: a.emit_this({}), KeyError, "added"),
        (lambda a: a.swallow_bad_apply(), TypeError, "unsupported operand"),
        (lambda a: a.add_and_return(lambda: "x" * PAST_THE_LIMIT), TooLarge, "64 MiB"),
    ],
)
def test_a_call_that_emits_and_fails_leaves_no_trace(a, log, faults, call, error, message):
    a.add()
    before = log.read_bytes()
    with pytest.raises(error, match=message):
        call(a)
    assert (a.value(), log.read_bytes()) == (1, before)
    faults.assert_replays(a)


@in_one_test(
    ("call", "error", "message"),
    [
        (lambda a: a.add(0), Refusal, "add something"),
        (lambda a: a.add_then_throw(Refusal), Refusal, "after emitting"),
        (lambda a: a.add(1, 2), TypeError, r"add\(amount=1\): too many"),
        (lambda a: a.add(amont=1), TypeError, "amont"),
        (lambda a: a.valeu(), AttributeError, "did you mean 'value'"),
        (lambda a: a.apply({"added": 1}), AttributeError, "no method 'apply'"),
        (lambda a: a.emit({"added": 1}), AttributeError, "no method 'emit'"),
        (lambda a: a.on_stop(), AttributeError, "no method 'on_stop'"),
        (lambda a: a.restore({}), AttributeError, "no method 'restore'"),
        (lambda a: a.echo(threading.Lock()), TypeError, "arguments of echo.. cannot be pickled"),
        (lambda a: a.echo(Unloadable()), TypeError, "cannot unpickle the arguments"),
        (
            lambda a: a.call(lambda: threading.Lock()),
            TypeError,
            "reply of call.. cannot be pickled",
        ),
        (lambda a: a.call(Unloadable), TypeError, "reply of call.. cannot be unpickled"),
        (lambda a: a.echo(b"x" * PAST_THE_LIMIT), TooLarge, "64 MiB.*did not take effect"),
        (lambda a: a.make(PAST_THE_LIMIT), TooLarge, "64 MiB"),
    ],
)
def test_a_refusal_or_a_callers_mistake_restarts_nothing(tree, call, error, message):
    a, pid = tree.proxy("a"), tree.pid("a")
    with pytest.raises(error, match=message):
        call(a)
    assert (a.value(), tree.pid("a")) == (0, pid)


def test_emit_from_another_thread_raises(a):
    assert a.emit_from_thread() == ["emit() must be called on the thread that runs the call"]
    assert a.value() == 0


@pytest.mark.parametrize("hook", ["__init__", "on_start"])
def test_emit_outside_a_call_raises(supervised, hook):
    eager = type("Eager", (Counter,), {hook: lambda self: self.emit({"added": 1})})
    with pytest.raises(StartError, match="belongs in a call"):
        supervised(Supervisor([Child("a", eager)]))


def test_an_apply_that_raises_in_replay_names_the_record(tree, a, log, supervised):
    class Changed(Counter):
        def apply(self, event):
            self.count += event["renamed"]

    a.add()
    tree.close()
    before = log.read_bytes()
    with pytest.raises(StartError, match="record 1 of .*a.jsonl: KeyError: 'renamed'"):
        supervised(Supervisor([Child("a", Changed)]), tree.directory)
    assert log.read_bytes() == before


def test_a_misspelt_child_is_answered_with_the_nearest(supervised):
    nested = Supervisor([Child("account", Counter), Child("job", wait_for_ever)], name="bank")
    tree = supervised(Supervisor([nested]))
    for wrong in "bank/acount", "account":
        with pytest.raises(UnknownChild, match="did you mean 'bank/account'"):
            tree.proxy(wrong)
    with pytest.raises(UnknownChild, match="a path is names"):
        tree.proxy("/bank/account")
    with pytest.raises(UnknownChild, match="has no children"):
        tree.pid("bank/account/x")
    with pytest.raises(TypeError, match="only a server"):
        tree.proxy("bank/job")


def test_the_supervisors_log_tells_who_died_of_what_and_what_was_done(tree, a, faults):
    a.call(print, "hello from a")
    pid = faults.kill(a)
    with pytest.raises(ZeroDivisionError):
        a.call(divmod, 1, 0)
    a.value()
    story = operator_log.tail(tree.directory, 100)
    assert re.search(r"(?m)^[\d :.-]{24}\| a: hello from a$", story)
    assert f"a (pid {pid}) ended: killed by SIGKILL; restarting it" in story
    assert "ended: ZeroDivisionError" in story and "Traceback" in story


def test_the_supervisors_log_is_bounded(tree, a):
    for _ in range(3):
        a.call(print, "x" * 3 * operator_log.LIMIT)
    files = [tree.directory / "supervisor.log", tree.directory / "supervisor.log.1"]
    wait_until(
        lambda: files[1].exists() and all(f.stat().st_size <= operator_log.LIMIT for f in files)
    )
    a.call(print, "still here")
    assert operator_log.tail(tree.directory).endswith("still here")


def test_async_code_is_refused_rather_than_skipped(supervised):
    async def job(*_):
        pass

    for target in (
        job,
        type("S", (Counter,), {"apply": job}),
        type("S", (Counter,), {"on_start": job}),
    ):
        with pytest.raises(TypeError, match="is async"):
            Child("a", target)
    a = supervised(Supervisor([Child("a", type("S", (Counter,), {"job": job}))])).proxy("a")
    with pytest.raises(AttributeError, match="is async"):
        a.job()


def test_a_proxy_has_no_attributes_to_read_or_set(a):
    assert not hasattr(a, "count")
    with pytest.raises(AttributeError, match="only calls"):
        a.count = 5


def test_a_bug_under_a_decorator_is_not_blamed_on_the_caller(supervised):
    def with_db(method):
        return functools.wraps(method)(lambda self, *args: method(self, "db", *args))

    class Decorated(Counter):
        @with_db
        def query(self, db, number):
            return db + number

    a = supervised(Supervisor([Child("a", Decorated)])).proxy("a")
    with pytest.raises(TypeError, match="can only concatenate") as caught:
        a.query(1)
    assert "return db + number" in str(caught.value.__cause__)


def test_a_request_that_the_supervisor_cannot_read_harms_nobody(tree):
    root = tree.pid()
    with pytest.raises(SupervisorError, match="the request failed: ValueError"):
        tree._session.ask(StartChild("x", Unloadable()))
    assert tree.pid() == root


def test_an_undo_keeps_what_on_start_put_in_a_class_attribute_once(supervised):
    class Plugged(Rogue):
        handlers = {}  # noqa: RUF012

        def on_start(self):
            if "plugin" not in sys.modules:
                sys.modules["plugin"] = self.handlers["ping"] = sys

        def names(self):
            return list(self.handlers)

    a = supervised(Supervisor([Child("a", Plugged)])).proxy("a")
    with pytest.raises(Refusal):
        a.add_then_throw(Refusal)
    assert a.names() == ["ping"]


@pytest.mark.parametrize("imports", [False, True])
def test_an_undo_empties_a_list_that_on_start_put_in_a_class_attribute(supervised, imports):
    class Shelves(Rogue):
        shelves = {}  # noqa: RUF012

        def on_start(self):
            if imports:
                sys.modules.setdefault("plugin", sys)
            self.shelves.setdefault("main", [])

        def apply(self, event):
            self.shelves.setdefault("main", []).append(event["added"])

        def shelf(self):
            return self.shelves["main"]

    a = supervised(Supervisor([Child("a", Shelves)])).proxy("a")
    a.add(1)
    with pytest.raises(Refusal):
        a.add_then_throw(Refusal)
    assert a.shelf() == [1]
