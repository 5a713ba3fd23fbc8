"""The servers. Each effect is one event, with a tag that no other has.

A part of the work "t7" is tagged "t7/take". A receipt, which is what a server answers, names the
server, how many events it has, and the tag of the last.

There are two releases, and a deploy goes from either to the other. They differ in the paths of a
server and of the family, and in the names of a method, a class and a field. Callers and receipts
keep to the first one's names.
"""

from collections import UserList
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from supervisor._os import ids
from supervisor.server import (
    NotYet,
    Refusal,
    Server,
    cancel,
    cast,
    cast_after,
    cast_at,
    every,
    formerly,
    now,
    retried,
    step,
)
from supervisor.tree import Child, Family, Supervisor
from tests.simulation import watch
from tests.simulation.oracle import TRIES, Violation, moved_path

LISTED, MEMBERS = ["teller", "ann"], ["bank/tess", "bank/bo", "bank/cy"]
TELLERS, ACCOUNTS = ["teller", "bank/tess"], ["ann", "bank/bo", "bank/cy"]

world = None  # The one that is running.


class Bug(Exception):
    pass


class Account(Server):
    """A teller is an account too, which is asked to move the money of others."""

    def __init__(self, name):
        self.path = name if name in LISTED else f"bank/{name}"
        self.count, self.last, self.is_closed, self.timers = 0, None, False, []

    def apply(self, event):
        if event["memo"] != self._memo(event["tag"][-9:]):
            world.kernel.fail(Violation(f"events_are_read_as_written: {event}"))
        self.count, self.last = self.count + 1, event["tag"]
        self.is_closed = event.get("closed", self.is_closed)
        if "timer" in event:
            self.timers = [*self.timers[-2:], [event["timer"], event["casts"][0]]]

    def snapshot(self):
        return [self.count, self.last, self.is_closed, self.timers]

    def restore(self, state):
        self.count, self.last, self.is_closed, self.timers = state

    def read(self, hearsay=None):
        if hearsay:
            world.hear(hearsay)
        return [self.path, self.count, self.last]

    def ponder(self):
        watch.no_answer_is_held(world, "a slow method")
        world.kernel.wait(0.002)
        return self.read()

    def _add(self, tag, amount, hearsay):
        self.read(hearsay)
        if self.is_closed:
            world.history.failed.add(tag)
            if self.count % 2:
                self._do(tag, amount)  # It has to be undone, by a replay.
            raise Refusal("closed")
        return self._do(tag, amount)

    def refund(self, tag, amount):
        return self._do(tag, amount)

    def set_closed(self, tag, closed):
        return self._do(tag, closed=closed)

    def claim(self, tag):
        if self.count % 3:
            raise NotYet(0.05)
        return self._do(tag)

    # Inner calls.

    def audit(self, tag, account):
        """It has no effect, but tells another server of this one's state."""
        world.history.hearsay.setdefault(tag, set()).add(tuple(state := self.read()))
        return self._at(account).read(hearsay=state)

    def audit_by_thread(self, tag, account):
        process = world.kernel.current
        process.thread = object()
        try:
            return self.audit(tag, account)
        finally:
            process.thread = None

    def forward(self, tag, account):
        """Its reply can be sent, but not stored."""
        return UserList(self._adder(account)(tag, 0))

    def pay(self, tag, payee, amount):
        """Its event comes first, and so has to be undone if the inner call fails."""
        receipt = self._do(tag, -amount)
        self._adder(payee)(f"{tag}/give", amount)
        return receipt

    def move(self, tag, payer, payee, amount):
        taken = self._adder(payer)(f"{tag}/take", -amount)
        self._may_fail(tag)
        try:
            given = self._adder(payee)(f"{tag}/give", amount)
        except Refusal:
            self._at(payer).refund(f"{tag}/refund", amount)
            raise Refusal("refunded") from None
        return self._do(tag, receipts=[taken, given])

    def push(self, tag, payer, payee):
        """It makes up for nothing, so it is only ever cast. What it moves depends on a read."""
        seen = self._at(payer).read()
        taken = self._adder(payer)(f"{tag}/take", -seen[1] - 1)
        given = self._adder(payee)(f"{tag}/give", seen[1] + 1)
        return self._do(tag, receipts=[seen, taken, given])

    def relay(self, tag, teller, *transfer):
        return self._do(tag, receipts=[self._at(teller).move(f"{tag}/move", *transfer)])

    # Casts and timers.

    def order(self, tag, teller, payer, payee):
        cast(self._at(teller).push, f"{tag}/push", payer, payee)
        return self._do(tag, casts=[f"{tag}/push"])

    def send(self, tag, payee, count):
        tags = [f"{tag}/{number}" for number in range(count)]
        for each in tags:
            cast(self._adder(payee), each, 1, hearsay=[self.path, self.count + 1, tag])
        return self._do(tag, -count, casts=tags, to=payee)

    def scatter(self, tag, *payees):
        tags = [f"{tag}/{number}" for number in range(len(payees))]
        for each, payee in zip(tags, payees, strict=True):
            cast(self._adder(payee), each, 1)
        return self._do(tag, -len(tags), casts=tags)

    def delegate(self, tag, payer, payee):
        """A cast that casts, and so has no reply to wait for its sync."""
        cast(self._at(payer).send, f"{tag}/send", payee, 1)
        return self._do(tag, casts=[f"{tag}/send"])

    def inspect(self, tag, whom, method, account):
        """The audit comes in one batch with a write, and so before that write's sync."""
        cast(self._adder(whom), f"{tag}/0", 0)
        cast(getattr(self._at(whom), method), f"{tag}/1", account)
        return self._do(tag, casts=[f"{tag}/0"])

    def remind(self, tag, whom, seconds):
        due = world.kernel.now() + seconds
        if self.count % 2:
            timer = cast_after(seconds, self._adder(whom), f"{tag}/ring", 0)
        else:
            timer = cast_at(datetime.fromtimestamp(due, UTC), self._adder(whom), f"{tag}/ring", 0)
        return self._do(tag, casts=[f"{tag}/ring"], to=whom, due=due, timer=timer)

    def forget(self, tag):
        if not self.timers:
            raise Refusal("no timer")
        timer, ring = self.timers[-1]
        cancel(timer)
        return self._do(tag, cancels=ring)

    # The outside world.

    def buy(self, tag, payee):
        """It pays the provider, and then books that here and in another server."""
        key = step(_provide, tag, "key", now())
        step(_provide, tag, "charge", now(), key)
        with suppress(Refusal):
            self._adder(payee)(f"{tag}/give", 0)
        return self._do(tag)

    @retried(times=TRIES, on=Bug)
    def renew(self, tag, payee):
        self._may_fail(tag)
        return self.buy(tag, payee)

    def subscribe(self, tag, whom, payee):
        cast(self._at(whom).renew, f"{tag}/renew", payee)
        return self._do(tag, casts=[f"{tag}/renew"])

    def _at(self, path):
        return self if path == self.path else self.tree.proxy(self._present(path))

    def _adder(self, path):
        return getattr(self._at(path), self._ADD)

    def _do(self, tag, amount=0, **more):
        clock = {"now": world.kernel.now(), "latest": world.kernel.latest()}
        self.emit({"tag": tag, "amount": amount, "memo": self._memo(tag[-9:]), **more, **clock})
        self._may_fail(tag)
        return self.read()

    def _may_fail(self, tag):
        if world.faults.has_bug():
            world.history.failed.add(tag)
            raise Bug(tag)


def _provide(tag, what, *details):
    return world.provider.serve(tag, what, details, Bug)


@formerly("Note")
@dataclass
class Memo:
    text: str

    @staticmethod
    def __upgrade__(fields):
        return {"text": fields["words"]}


@formerly("Memo")
@dataclass
class Note:
    words: str

    @staticmethod
    def __upgrade__(fields):
        return {"words": fields["text"]}


class First(Account):
    _ADD, _present = "add", staticmethod(str)

    @formerly("credit")
    def add(self, tag, amount, hearsay=None):
        return self._add(tag, amount, hearsay)

    def _memo(self, text) -> Memo:
        return Memo(text)


class Second(Account):
    _ADD, _present = "credit", staticmethod(moved_path)

    @formerly("add")
    def credit(self, tag, amount, hearsay=None):
        return self._add(tag, amount, hearsay)

    def _memo(self, text) -> Note:
        return Note(text)


class FirstClock(First):
    @every(timedelta(seconds=0.11))
    @formerly("tock")
    def tick(self):
        self._do(f"tick-{ids.random_hex(6)}")


class SecondClock(Second):
    @every(timedelta(seconds=0.23))
    @formerly("tick")
    def tock(self):
        self._do(f"tick-{ids.random_hex(6)}")


def releases(has_schedule=False):
    first = [
        Child("teller", FirstClock if has_schedule else First, ("teller",)),
        Child("ann", First, ("ann",), formerly="desk/anna"),
        Family("bank", First, formerly="vault"),
    ]
    second = [
        Child("teller", SecondClock if has_schedule else Second, ("teller",)),
        Supervisor([Child("anna", Second, ("ann",), formerly="ann")], name="desk"),
        Family("vault", Second, formerly="bank"),
    ]
    return [Supervisor(children).to_spec() for children in (first, second)]
