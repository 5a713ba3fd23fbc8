"""Servers and functions for the tests, many of which fail on purpose."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from supervisor.server import Refusal, Server


def note(file, text):
    with open(file, "a") as out:
        out.write(f"{text}\n")


def notes(file):
    return Path(file).read_text().splitlines() if Path(file).exists() else []


class Counter(Server):
    def __init__(self):
        self.count = 0

    def add(self, amount=1):
        if amount == 0:
            raise Refusal("add something")
        self.emit({"added": amount})
        return self.count

    def value(self):
        return self.count

    def apply(self, event):
        self.count += event["added"]


class Picky(Exception):
    def __init__(self, code, place):
        super().__init__(f"code {code} at {place}")
        self.code = code


class Wordy(Refusal):
    def __init__(self, thing):
        super().__init__(f"no {thing} today")


class Locked(Exception):
    def __init__(self):
        super().__init__("holds a lock")
        self.lock = threading.Lock()


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


class Rogue(Counter):
    def echo(self, value):
        return value

    def make(self, size):
        return b"x" * size

    def store(self, text):
        self.emit({"added": 1, "text": text})
        return text

    def add_twice(self):
        self.add()
        return self.add()

    def throw(self, cls, *args):
        raise cls(*args)

    def add_then_throw(self, cls):
        self.add(100)
        raise cls("after emitting")

    def add_and_return(self, make):
        self.add(100)
        return make()

    def emit_this(self, event):
        self.emit(event)

    def swallow_bad_apply(self):
        try:
            self.emit({"added": "text"})
        except TypeError:
            return "swallowed"

    def emit_from_thread(self):
        errors = []

        def attempt():
            try:
                self.add()
            except RuntimeError as error:
                errors.append(str(error))

        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
        return errors

    def call(self, function, *args):
        return function(*args)

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def spin(self, file=None):
        if file:
            note(file, "spinning")
        while True:
            pass

    def nap(self, seconds):
        time.sleep(seconds)
        return self.add()

    def add_when(self, file):
        """Says that it has begun, then waits for the test's word."""
        note(file, "begun")
        while "go" not in notes(file):
            time.sleep(0.002)
        return self.add()

    def spawn(self):
        self.sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        if (forked := os.fork()) == 0:
            time.sleep(600)
            os._exit(0)
        return self.sleeper.pid, forked

    def relay(self, path, method, *args):
        return getattr(self.tree.proxy(path), method)(*args)

    def meet_then_call(self, file, path):
        note(file, "here")
        while len(notes(file)) < 2:
            time.sleep(0.002)
        return self.relay(path, "value")

    def transfer(self, path, amount):
        self.tree.proxy(path).add(amount)
        self.tree.proxy(path).add(amount)
        return self.add(-2 * amount)

    def past(self):
        return [event for _, event in self.logged_events()]


class Diarist(Rogue):
    """Notes its hooks, and cannot start while `<file>.<name>` exists."""

    def __init__(self, file, name):
        super().__init__()
        self.file, self.name = file, name
        if (flaw := Path(f"{file}.{name}")).exists():
            if flaw.read_text() == "once":
                flaw.unlink()
            raise RuntimeError(f"{name} is broken")

    def on_start(self):
        note(self.file, f"start {self.name}")

    def on_stop(self):
        note(self.file, f"stop {self.name}")


class Saver(Rogue):
    """Has snapshots, and counts the events that this process applied."""

    applied = 0

    def apply(self, event):
        super().apply(event)
        Saver.applied += 1

    def replayed(self):
        return Saver.applied

    def snapshot(self):
        return {"count": self.count}

    def restore(self, state):
        self.count = state["count"]


def wait_for_ever():
    while True:
        time.sleep(60)


def exit_on_word(file):
    """Exits with the code that is written to the file."""
    while not (words := notes(file)):
        time.sleep(0.002)
    os.unlink(file)
    sys.exit(int(words[0]))


def ignore_sigterm(file):
    signal.signal(signal.SIGTERM, lambda *_: note(file, "ignored"))
    note(file, "ready")
    wait_for_ever()


def raise_at_once(file):
    note(file, time.monotonic())
    raise ValueError("never works")


class Snapshotting(Rogue):
    def snapshot(self):
        return self.value()

    def restore(self, state):
        self.apply({"added": state})


class Owned(Counter):
    def __init__(self, owner, extra=None):
        super().__init__()


class Named(Counter):
    def __init__(self, name=None):
        super().__init__()
