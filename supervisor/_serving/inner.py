"""The inner calls of one call: each is noted before it leaves, so that a rerun repeats none."""

import json
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from supervisor._core import codec, context
from supervisor._core.context import ANY_SERVER, Address, Send
from supervisor._core.fingerprint import spell
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.steps import Outcome, Step
from supervisor._core.values import Values
from supervisor._store import paths
from supervisor._store.pending import Pending, PendingFile
from supervisor.errors import DiskError, Diverged, SupervisorError

_to_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_SAME_EACH_TIME = "a method must make the same inner calls each time that it is run"


class Interruption(BaseException):
    """Ends a run early. It is no `Exception`, so that a method's own handlers let it through."""


class GiveWay(Interruption):
    """A server that this call waits for cannot start until its own call here is answered."""

    def __init__(self, starting: Collection[str]) -> None:
        self._starting = starting

    def is_for(self, call: Call) -> bool:
        return call.startup and (
            ANY_SERVER in self._starting or call.waiting[0][1] in self._starting
        )


class DiskFull(Interruption):
    """The call has taken effect in part, and cannot go on until the disk has room."""


class WouldTakeEffect(Interruption):
    """The call was let in only to read."""


class InnerCalls:
    def __init__(self, pending: Pending, file: PendingFile, values: Values, home: str) -> None:
        self.pending, self._steps = pending, pending.steps
        self._file, self._values, self._home = file, values, home
        self._steps.place = 0
        self._no_room: Exception | None = None

    def call(self, target: Address, call: Call, send: Send) -> Reply:
        """What this call gave when it was first made, or else what it gives now."""
        directory = "" if target.directory == self._home else target.directory
        arguments = digest_arguments(self._values, call.args, call.kwargs)
        wanted = Step(os.urandom(12).hex(), directory, target.path, call.method, arguments)
        call.encode()  # Arguments that do not pickle are no step.
        if (at := self._steps.find(wanted)) is None:
            self.settle(lambda step: send if step.is_to(wanted) else None)
            return self._ask_anew(wanted, call, send)
        step, self._steps.place = self._steps.steps[at], at
        if step.outcome is None:
            return self._send(step, call._replace(since=step.since), send)
        self._steps.place += 1
        with suppress(ValueError):  # Its class may not be loaded in this process.
            if step.outcome.kind == "value":
                return Reply(0, self._values.decode(step.outcome.data))
            if step.outcome.kind == "error":
                error = self._values.decode_error(step.outcome.data)
                return Reply(0, None, codec.Failure.of(error))
        return self._ask_again(step, step.outcome, wanted, call, send)

    def check_complete(self) -> None:
        """At the end of a run: raise if it left out a call that took effect."""
        self.settle()
        if (at := self._steps.next_effect()) is not None:
            raise Diverged(f"a rerun left out {self._steps.steps[at]}: {_SAME_EACH_TIME}")

    def settle(self, way_to: Callable[[Step], Send | None] = lambda _: None) -> None:
        """Find out whether a step ahead, whose answer never came, took effect."""
        for at in range(self._steps.place, len(self._steps.steps)):
            if (step := self._steps.steps[at]).outcome is None:
                took_effect = True  # Unless its target says otherwise.
                if step.path and (send := way_to(step) or _way_home(step)):
                    with suppress(SupervisorError, TypeError):
                        question = Call(step.id, step.method, (), {}, step.since, mode=Mode.LOOK_UP)
                        took_effect = send(question, None).took_effect
                self._note(at, step._replace(outcome=Outcome(took_effect, "unstored", "")))

    def _ask_anew(self, step: Step, call: Call, send: Send) -> Reply:
        ahead = self._steps.next_effect()
        if ahead is None and self._no_room is None:
            try:
                return self._send(step, call, send)
            except _NotNoted:
                if self._steps.took_effect:
                    raise DiskFull from None
        reply = self._send(step, call._replace(mode=Mode.READ), send)
        if not reply.needs_to_write:
            return reply
        if ahead is not None:
            raise self._diverged(f"called {step} where it had called {self._steps.steps[ahead]}")
        if self._steps.took_effect:
            raise DiskFull
        error = DiskError(f"cannot note the call of {step}: {self._no_room}")
        error.maybe_applied = False
        raise error

    def _ask_again(self, old: Step, outcome: Outcome, new: Step, call: Call, send: Send) -> Reply:
        """For a step whose answer could not be stored."""
        later = self._steps.next_effect()
        if outcome.took_effect:
            reply = _attempt(send, call._replace(id=old.id, since=old.since), None)
        elif later is None:
            self._steps.place -= 1  # Before the old one, so that a later rerun meets it first.
            return self._ask_anew(new, call, send)
        else:
            reply = _attempt(send, call._replace(id=new.id, mode=Mode.READ), None)
        if later is not None and self._outcome(reply).data != outcome.data:
            raise self._diverged(f"got another answer from {old}, which could not be stored")
        return reply

    def _send(self, step: Step, call: Call, send: Send) -> Reply:
        """Make the call as the next step, and note its outcome."""
        at, is_noted = self._steps.place, call.since is not None

        def before_sending(seq: int) -> None:
            nonlocal step, is_noted
            if not is_noted or seq < step.since:  # An older copy may have replaced that log.
                step = step._replace(since=seq)
                if not self._note(at, step, sync=True):
                    raise DiskFull if is_noted else _NotNoted
                is_noted = True

        hook = None if call.mode == Mode.READ else before_sending
        try:
            reply = _attempt(send, call._replace(id=step.id), hook)
        except _NotNoted:
            del self._steps.steps[at]
            raise
        if not reply.needs_to_write:
            self._note(at, step._replace(outcome=self._outcome(reply)))
            self._steps.place = at + 1
        return reply

    def _note(self, at: int, step: Step, sync: bool = False) -> bool:
        self._steps.put(at, step)
        if self._no_room is None:  # After one gap, the places of later steps would be wrong.
            try:
                self._file.put_step(self.pending, at, step, sync=sync)
            except (OSError, DiskError) as error:
                self._no_room = error
        return self._no_room is None

    def _outcome(self, reply: Reply) -> Outcome:
        if reply.needs_to_write:
            return Outcome(False, "unstored", None)
        with suppress(TypeError):
            if reply.failure is None:
                data = self._values.tag(reply.value, unshared=True)
                return Outcome(reply.took_effect, "value", data)
            data = self._values.tag_error(reply.failure.exception())
            return Outcome(reply.took_effect, "error", data)
        return Outcome(reply.took_effect, "unstored", _answer_digest(reply))

    def _diverged(self, how: str) -> Diverged:
        return Diverged(f"a rerun {how}: {_SAME_EACH_TIME}")


class _NotNoted(Interruption):
    """A step could not be noted, so it was not sent."""


def _attempt(send: Send, call: Call, before_sending: Callable[[int], None] | None) -> Reply:
    """An error on the way there is an outcome too."""
    try:
        return send(call, before_sending)
    except Exception as error:
        took_effect = error.maybe_applied if isinstance(error, SupervisorError) else True
        took_effect = bool(took_effect) and call.mode != Mode.READ
        return Reply(0, None, codec.Failure.of(error), took_effect)


def _way_home(step: Step) -> Send | None:
    if step.directory or context.link_to is None:
        return None
    return partial(context.link_to(step.path).send_from, context.host)


def digest_arguments(values: Values, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """The same in every process. By their stored form if they have one, as that omits nothing."""
    with suppress(TypeError):
        return paths.digest(_to_sorted_json(values.tag([list(args), kwargs])))
    return _digest((args, kwargs))


def _digest(value: object) -> str:
    return paths.digest(spell(value))


def _answer_digest(reply: Reply) -> str:
    return _digest((reply.value, reply.failure and reply.failure.summary))
