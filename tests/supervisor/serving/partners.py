"""Servers that call each other. Here, their processes need not import pytest."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from supervisor.server import NotYet, Server
from supervisor.testing.processes import wait_until
from tests.banking import pause
from tests.servers import note, notes


class Partner(Server):
    def ask(self, path, *args):
        return len(self.tree.proxy(path).answer(*args))

    def answer(self, diary, size):
        pause(diary)
        return bytes(size)

    def greet(self, path):
        Path(self.tree.directory / "greeting").touch()
        return self.tree.proxy(path).name()

    def meet(self, path, diary=None):
        if diary:
            note(diary, "here"), wait_until(lambda: len(notes(diary)) == 2)
        self.tree.proxy(path).name()

    def hand_over(self, diary):
        self.pool = ThreadPoolExecutor(1)
        self.pool.submit(lambda: (pause(diary), self.tree.proxy("c").deposit(1), note(diary, "ok")))

    def wait(self, diary):
        note(diary, "go"), wait_until(lambda: "ok" in notes(diary))
        raise NotYet(0)

    def name(self):
        return "me"
