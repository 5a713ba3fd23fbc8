"""Servers that deal with the outside world, which here is a diary of what was done to it."""

import os
import signal
import sys
import threading
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from supervisor.server import Refusal, Server, cancel, cast, cast_at, every, now, retried, step
from tests.servers import note, notes


def die_once(diary):
    if not os.path.exists(marker := f"{diary}.died"):
        open(marker, "x").close()
        os.kill(os.getpid(), signal.SIGKILL)


def provider(diary, text, failures=0):
    note(diary, str(text))
    if notes(diary).count(str(text)) <= failures:
        raise ConnectionError(104, "reset")
    return len(notes(diary))


def fail_with_a_socket(diary):
    note(diary, "failed")
    raise urllib.error.URLError(ConnectionRefusedError(111, "refused"))


def fail_with_a_late_import(diary):
    import smtplib

    note(diary, "failed")
    raise smtplib.SMTPException("no mail")


class ApiError(Exception):
    def __init__(self, response):
        self.response = response

    def __str__(self):
        return f"closed: {self.response.closed}"


def fail_with_a_response(diary):
    note(diary, "failed")
    raise ApiError(sys.stdin)


def fail_in_a_group(diary):
    note(diary, "failed")
    raise ExceptionGroup("all", [ConnectionError("down")])


@dataclass
class Invoice:
    diary: str
    name: str

    def charge(self):
        return provider(self.diary, self.name, failures=self.name == "last")

    __call__ = charge


@dataclass
class Client:
    token: str = ""

    def send(self, diary):
        self.token = self.token or str(uuid4())
        note(diary, "sent")


def post(body):
    return Invoice(str(body["diary"]), body["name"]).charge()


class Payer(Server):
    def __init__(self, name=""):
        self.seen, self.card = [], "old"

    def on_start(self):
        self.client, self.spare = Client(), Client()

    def send_twice_and_die(self, diary):
        step(self.client.send, diary)
        step(self.client.send, diary)
        die_once(diary)

    def apply(self, event):
        if event == "clock":
            now()
        elif event == "new card":
            self.card = "new"
        self.seen.append(event)

    def snapshot(self):
        return self.seen, self.card

    def restore(self, state):
        self.seen, self.card = state

    def add(self, event):
        self.emit(event)

    def events(self):
        return self.seen

    def time(self):
        return now()

    def later(self, method, *args):
        cast(getattr(self, method), *args)

    def renew_and_add(self, diary, failures):
        cast(self.renew, diary, failures)
        cast(self.add, "next")

    def pay(self, diary, failures=0):
        key = step(uuid4)
        step(provider, diary, now())
        self.emit(step(provider, diary, key, failures))

    def pay_and_die(self, diary):
        began = now()
        with ThreadPoolExecutor() as pool:
            in_thread = pool.submit(now).result()
        number = step(provider, diary, began)
        step(note, diary, type(step(lambda lock: lock.locked(), threading.Lock())).__name__)
        die_once(diary)
        return began, in_thread, now(), number

    def pay_by_card(self, diary):
        step(provider, diary, self.card, failures=self.card == "old")

    def pay_another_amount(self, diary):
        step(provider, diary, os.path.exists(f"{diary}.died"))
        die_once(diary)

    def catch(self, diary, function):
        try:
            step(globals()[function], diary)
        except (OSError, ApiError, ExceptionGroup) as error:
            note(diary, f"{type(error).__name__}: {error}")
        die_once(diary)

    def bill(self, diary, how):
        for name in self.card, "last":
            match how:
                case "object":
                    step(Invoice(diary, name).charge)
                case "callable":
                    step(Invoice(diary, name))
                case "client":
                    step((self.client if self.card == "old" else self.spare).send, f"{diary}.sent")
                    step(Invoice(diary, "last" if name == "last" else "old").charge)
                case "part":
                    step(post, {"diary": Path(diary), "name": name, "lock": threading.Lock()})
                case "variable":
                    step(lambda: Invoice(diary, name).charge())  # noqa: B023

    def pass_on(self, diary, function):
        step(globals()[function], diary)

    def make_up(self, diary):
        with suppress(ConnectionError):
            step(provider, diary, "first", 1)
        step(provider, diary, "second")
        step(provider, diary, "third", 1)

    def return_a_lock(self, diary):
        step(lambda: note(diary, "ran") or threading.Lock())

    def in_a_step(self, what):
        acts = {
            "emit": lambda: self.emit(1),
            "cast": lambda: cast(self.events),
            "call": lambda: self.tree.proxy("all/bo").events(),
            "step": lambda: step(int, "7"),
        }
        try:
            return step(acts[what])
        except RuntimeError as error:
            return str(error)

    def ring_at(self, when, event):
        return cast_at(when, self.add, event)

    def call_off(self, timer):
        cancel(timer)

    @retried(times=3, on=OSError)
    def renew(self, diary, failures):
        self.emit("begun")
        self.pay(diary, failures)

    @retried(times=3, on=OSError)
    def pay_with_a_new_key(self, diary):
        step(provider, diary, uuid4(), 1)

    @retried(times=3, on=OSError)
    def ping(self, diary, error):
        note(diary, str(now()))
        raise {"os": OSError, "value": ValueError, "refusal": Refusal}[error]("no")


class Nightly(Payer):
    @every("0 3 * * *")
    def report(self):
        if self.card == "new":
            raise Refusal("no paper")
        self.emit(now())

    @every(timedelta(days=400))
    @retried(times=2)
    def audit(self):
        raise OSError("no auditor")
