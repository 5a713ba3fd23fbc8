"""Knows a call that has come before, by its id or its key: to answer it, or to resume it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from supervisor._core import methods, resend
from supervisor._core.draft import outcome_of
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.records import Fields, Record
from supervisor._core.values import Values
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.forgotten import may_be_in_log
from supervisor._serving.job import Declined, Job
from supervisor._serving.journal import Journal
from supervisor._serving.mentions import Mentions
from supervisor._serving.outcomes import Outcome, Outcomes
from supervisor._store import overruns
from supervisor.errors import KeyReused, Unanswered


class Repeats:
    def __init__(
        self,
        journal: Journal,
        values: Values,
        keys: CallKeys,
        outcomes: Outcomes,
        heartbeat: Heartbeat,
        directory: Path,
    ) -> None:
        self._journal, self._log, self._values, self._keys = journal, journal.log, values, keys
        self._outcomes, self._heartbeat, self._directory = outcomes, heartbeat, directory
        self._mentions = Mentions(self._log, heartbeat.beat)
        self.last_rerun = "", b""  # Its task and reply, which the log may not have, or not whole.

    def recall(self, job: Job) -> Outcome | None:
        """The outcome that stands for this job, or None if it is to be run."""
        call = job.call
        if job.held_up_by and job.is_interrupted:
            return self._outcomes.no_room(job.held_up_by.paths, took_effect=True)
        if call.method == methods.RETRY and ((outcome := self._retry(job)) or job.letter):
            return outcome
        if call.task == self.last_rerun[0] and call.mode != Mode.LOOK_UP:
            reply, self.last_rerun = self.last_rerun[1], ("", b"")
            return Outcome(reply)
        try:
            record = self._record_of(call)
        except (KeyReused, Unanswered) as error:
            return self._outcomes.error(error)
        if record is None and self._may_be_cut(call):
            unknown = Reply.of_error(resend.cut_off(call.method, self._journal.path))
            return Outcome(unknown._replace(seq=self._log.cursor.seq).encode())
        if record is None:
            return self._outcomes.value(None) if call.mode == Mode.LOOK_UP else self._overran(call)
        fields = record.fields
        letter = self._journal.bookkeeping.letters.get(record.call) if "letter" in fields else None
        has_failed = "error" in fields or "lost" in fields
        known = record.call, fields.get("attempt")
        is_new_attempt = has_failed and call.task not in known and not self._has_ended(call)
        if is_new_attempt and "resume" in (kept := letter or fields.get("refused", ())):
            return self._overran(call) or self._resume(job, kept, call)
        if is_new_attempt and call.mode == Mode.DELIVER and "letter" not in fields:
            return self._overran(call)  # Its sender kept it as a dead letter, and retries it.
        try:
            return self._outcomes.value(outcome_of(record, self._values), took_effect=True)
        except Declined as unsendable:
            return self._outcomes.error(unsendable.error, took_effect=True)
        except Exception as error:
            is_kept = letter or (call.mode == Mode.DELIVER and "letter" in fields)
            return self._outcomes.error(
                error, "harmless" not in fields, letter=record.call if is_kept else ""
            )

    def find(self, field: str, value: str, since: int) -> Record | None:
        """The newest record after that number which has this text in this field."""
        mark = f'"{field}":"{value}"'.encode()
        for line in self._log.newer_than(since):
            self._heartbeat.beat()
            if mark in line and (record := self._log.decode(line)).fields.get(field) == value:
                return record
        for record in self._log.reader.answers()[::-1] if since < self._log.last_cut else ():
            is_later = record.seq > since - self._log.reader.header.renumbered
            if is_later and record.fields.get(field) == value:
                return record
        return None

    def _may_be_cut(self, call: Call) -> bool:
        """A cast is known by its id, which outlives its record. The others here leave none."""
        if call.mode in (Mode.DELIVER, Mode.READ) or call.method == methods.COMPACT:
            return False
        return call.since is not None and max(call.since, call.reached) < self._log.last_cut

    def _has_ended(self, call: Call) -> bool:
        """Whether this attempt has a record. It need not be the newest of its call."""
        return call.since is not None and bool(self.find("attempt", call.task, call.since))

    def _record_of(self, call: Call) -> Record | None:
        """Of this very call, or of another under its key. Raises `KeyReused`."""
        if call.key is None:
            return None if call.since is None else self.find("call", call.id, call.since)
        if (seq := self._keys.newest(self._journal.bookkeeping, call)) is None:
            receipts, mentions = self._journal.bookkeeping.receipts, self._mentions
            if call.mode == Mode.DELIVER and may_be_in_log(call, receipts, self._log, mentions):
                return self.find("call", call.id, 0)
            return None
        record = self._log.record(seq)
        if record.call != call.id:
            self._keys.check(record.fields["key"], call)
        return record

    def _retry(self, job: Job) -> Outcome | None:
        """Only an unfinished call's letter is resumed. For any other, the job runs as it is."""
        call = job.call
        if call.mode == Mode.DELIVER:
            return self._next_try(job)
        if self._has_ended(call):
            return self._outcomes.value(None, took_effect=True)
        if call.mode == Mode.LOOK_UP:
            return None
        letter = self._journal.bookkeeping.letters.get(call.args[0], {})
        if "resume" not in letter or self._arguments(letter) is None:
            return None
        job.is_retry = job.is_by_hand = True
        return self._overran(call) or self._resume(job, letter, call._replace(unheard=True))

    def _next_try(self, job: Job) -> Outcome | None:
        """The timer of `@retried`. Its try's record cancels it, so it never comes twice."""
        call = job.call
        letter = self._journal.bookkeeping.letters.get(call.args[0], {})
        if letter.get("timer") != call.id or self._arguments(letter) is None or self._overran(call):
            return self._outcomes.value(None)  # Without its timer, a letter is a dead one.
        job.is_retry = True
        return self._resume(job, letter, call._replace(unheard=True))

    def _resume(self, job: Job, letter: Fields, call: Call) -> Outcome | None:
        """Make the job a new attempt at the letter's call."""
        # As they were first given: equal ones, as a dict in another order, may lead elsewhere.
        args, kwargs = self._arguments(letter) or (call.args, call.kwargs)
        is_cast = letter["resume"]["key"] == [letter["id"]]
        mode = Mode.DELIVER if is_cast and call.mode == Mode.RUN else call.mode
        again = call._replace(
            id=letter["id"], method=letter["method"], attempt=call.task, mode=mode
        )
        job.letter = letter
        job.become(again._replace(args=tuple(args), kwargs=kwargs))
        return None

    def _arguments(self, letter: Fields) -> Any:
        """None if there are none, or the code has lost their class."""
        with suppress(ValueError):
            return self._values.decode(letter["arguments"])
        return None

    def _overran(self, call: Call) -> Outcome | None:
        path = self._journal.path
        if call.since is not None and call.task in overruns.read(self._directory, path):
            return self._outcomes.error(resend.overran(call.method, path))
        return None
