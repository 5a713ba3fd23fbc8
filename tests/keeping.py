"""Servers whose logs are cut."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from supervisor.server import NotYet, Server, cast, cast_after


class Till(Server):
    def __init__(self, name=""):
        self.cents = 0

    def add(self, cents, padding=""):
        self.emit([cents, padding])
        return self.cents

    def total(self):
        return self.cents

    def recent(self):
        return [cents for _, (cents, _padding) in self.logged_events()]

    def send(self, path, cents):
        cast(self.tree.proxy(path).add, cents)

    def add_later(self, seconds, cents):
        cast_after(seconds, self.add, cents)

    def spread(self, *paths):
        for path in paths:
            self.tree.proxy(path).add(1)
        return self.add(-len(paths))

    def spread_by_thread(self, path):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.tree.proxy(path).add, 1).result()
        return self.add(-1)

    def spread_once_there_is(self, flag, path):
        if not os.path.exists(flag):
            Path(flag).touch()
            raise NotYet(30)
        return self.spread_by_thread(path)

    def spread_and_die_once(self, flag, path, by_thread):
        """It dies with the inner call under way."""
        if not os.path.exists(flag):
            Path(flag).touch()
            from supervisor._calling.link import Link

            real = Link._finish
            Link._finish = lambda *args: os._exit(1) if args[1] == "add" else real(*args)
        return self.spread_by_thread(path) if by_thread else self.spread(path)

    def apply(self, event):
        self.cents += event[0]

    def snapshot(self):
        return self.cents

    def restore(self, state):
        self.cents = state


class Forgetful(Till):
    def apply(self, event):
        super().apply(event)
        self.last = event[0]


class Slow(Till):
    """A cut waits in `restore` for as long as a file exists, or dies if that says so."""

    def __init__(self, hold):
        self.cents, self.hold = 0, hold

    def restore(self, state):
        self.cents = state
        if os.path.exists(self.hold):
            Path(f"{self.hold}.reached").touch()
            if Path(self.hold).read_text() == "die":
                os._exit(1)
        while os.path.exists(self.hold):
            time.sleep(0.005)


@dataclass
class Sum:
    cents: int


class Old(Till):
    def snapshot(self) -> Sum:
        return Sum(self.cents)

    def restore(self, state):
        self.cents = state.cents


class Unfit(Till):
    def restore(self, state):
        self.cents = state["cents"]
