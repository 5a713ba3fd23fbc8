"""Calls that began and did not end: when each is run again or given up, and who may go first."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from supervisor._core import policy, resend
from supervisor._core.messages import Call, Mode, Reply
from supervisor._os.deadline import Deadline
from supervisor._serving.host import Host
from supervisor._serving.inner import DiskFull, GiveWay
from supervisor._serving.outcomes import Interrupted
from supervisor._store import overruns
from supervisor._store.pending import Intent, Pending
from supervisor.errors import DiskError, SupervisorError, Unanswered


class _Unfinished:
    def __init__(
        self, pending: Pending, request: bytes | None, cause: GiveWay | DiskFull | None = None
    ) -> None:
        self.pending, self.request, self.cause = pending, request, cause  # No cause: a death.
        self.waited = Deadline()


class Recovery:
    def __init__(self, host: Host, directory: Path, timeout: float) -> None:
        self._host, self._directory, self._timeout = host, directory, timeout
        self.unfinished: list[_Unfinished] = []  # The newest is finished first.
        self._kept: dict[str, bytes] = {}
        for pending in host.pending_file.read():
            intent = pending.intent
            is_stale = intent.log_id not in ("", host.log.cursor.log_id)  # A member had none yet.
            if is_stale or host.history.find(intent.id, intent.seq):
                with suppress(OSError):
                    host.pending_file.end(pending, sync=False)
            else:
                self.unfinished.append(_Unfinished(pending, self._stored_request(pending)))

    @property
    def lacks_room(self) -> bool:
        return bool(self.unfinished) and isinstance(self.unfinished[-1].cause, DiskFull)

    def recall(self, call: Call) -> bytes | None:
        """The reply to a resend that must not be run."""
        host = self._host
        if self.unfinished and any(_is_same(own.pending.intent, call) for own in self.unfinished):
            return self.no_room_reply(took_effect=True)
        if reply := self._kept.pop(call.id, None) or host.recall(call):
            return reply
        if call.mode == Mode.LOOK_UP:
            return Reply(host.log.cursor.seq).encode()
        if call.since is not None and self._overran(call.id):
            return host.outcomes.error_reply(resend.overran(call.method, host.address.path), True)
        return None

    def keep_reply(self, call_id: str, message: bytes) -> None:
        """Of a rerun, for the resend that may follow: the log may not have it, or not whole."""
        self._kept = {call_id: message}

    def put_off(self, interrupted: Interrupted, request: bytes) -> None:
        self.unfinished.append(_Unfinished(interrupted.pending, request, interrupted.cause))

    def lets_in(self, call: Call) -> bool:
        if not self.unfinished or self.lacks_room:
            return True
        newest = self.unfinished[-1]
        is_another = call.id != newest.pending.intent.id
        return isinstance(newest.cause, GiveWay) and newest.cause.is_for(call) and is_another

    def admit(self, call: Call) -> Call:
        """A call that was let in, as it is to be run."""
        if self.unfinished:
            self.unfinished[-1].waited = Deadline()  # A start-up call may have others behind it.
        is_held_back = self.lacks_room and call.mode != Mode.LOOK_UP
        return call._replace(mode=Mode.READ) if is_held_back else call

    def no_room_reply(self, took_effect: bool) -> bytes:
        why = "the disk is full, and a call that has taken effect in part is finished first"
        error = DiskError(f"cannot write {self._host.log.path}: {why}")
        error.maybe_applied = False
        return self._host.outcomes.error_reply(error, took_effect, lacks_room=True)

    def next_rerun(self, resends: Mapping[str, bytes]) -> tuple[Pending, bytes] | None:
        """The call to run now, with its request. `resends` are those that have come, by id."""
        while self.unfinished and self._is_due(newest := self.unfinished[-1]):
            pending = newest.pending
            request = resends.get(pending.intent.id) or newest.request
            if why := self._reason_to_give_up(newest, request is not None):
                if not self._give_up(newest, why):
                    break
            elif request is None:
                break
            else:
                if newest.cause is None:
                    with suppress(OSError):
                        self._host.pending_file.note_rerun(pending, time.time())
                self.unfinished.pop()
                return pending, request
        return None

    def _is_due(self, call: _Unfinished) -> bool:
        if isinstance(call.cause, DiskFull):
            return self._host.log.has_room(len(call.request or b""))
        return call.cause is None or call.waited.elapsed() >= 2 * policy.TICK

    def _reason_to_give_up(self, call: _Unfinished, can_run: bool) -> SupervisorError | None:
        intent, path = call.pending.intent, self._host.address.path
        if self._overran(intent.id):
            return resend.overran(intent.method, path)
        what = f"{intent.method}() on {path!r}"
        if resend.keeps_dying([*call.pending.reruns, time.time()], self._timeout):
            return Unanswered(f"{what} was given up: its server died each time that it was run")
        if not can_run and call.waited.elapsed() >= self._timeout:
            return Unanswered(
                f"{what} was given up: its arguments could not be stored, and it was not sent again"
            )
        return None

    def _give_up(self, call: _Unfinished, why: SupervisorError) -> bool:
        try:
            self._host.inner_calls(call.pending).settle()
            self._host.outcomes.give_up(call.pending, why)
        except DiskError:
            call.cause = DiskFull()
            return False
        self.unfinished.pop()
        self.keep_reply(
            call.pending.intent.id, self._host.outcomes.error_reply(why, took_effect=True)
        )
        return True

    def _overran(self, call_id: str) -> bool:
        return call_id in overruns.read(self._directory, self._host.address.path)

    def _stored_request(self, pending: Pending) -> bytes | None:
        intent, home = pending.intent, self._host.address.directory
        waiting = tuple((where or home, path) for where, path in intent.waiting)
        with suppress(TypeError, ValueError):  # There are none, or the code has lost their class.
            args, kwargs = self._host.values.decode(intent.arguments)
            call = Call(intent.id, intent.method, tuple(args), kwargs, waiting=waiting)
            return call._replace(startup=intent.startup, mode=intent.mode, key=intent.key).encode()
        return None


def _is_same(intent: Intent, call: Call) -> bool:
    has_its_key = call.key is not None and (call.key, call.method) == (intent.key, intent.method)
    return has_its_key or call.id == intent.id
