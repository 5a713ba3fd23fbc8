"""Servers whose calls fail halfway. Apart from their tests, so that no start imports pytest."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from supervisor.calls import once
from supervisor.errors import NotRunning, SupervisorError
from supervisor.server import NotYet, Refusal, Server, cast, cast_after
from tests.banking import Account, die_once, pause
from tests.servers import note


def trouble(server, name):
    """Meets whatever the test has written into the file of this name."""
    with suppress(FileNotFoundError):
        match (server.tree.directory / name).read_text():
            case "bug":
                raise KeyError("a bug")
            case "refuse":
                raise Refusal("not today")
            case "hang":
                time.sleep(600)
            case diary:
                pause(diary)


class Customer(Account):
    def __init__(self, name):
        self.name, self.cents, self.frozen = name, 100, False

    def on_start(self):
        trouble(self, f"{self.name}.start")

    def deposit(self, cents):
        trouble(self, self.name)
        return super().deposit(cents)

    def pay(self, payee, cents):
        self.tree.proxy("c").deposit(1)
        trouble(self, f"{self.name}.pay")
        self.tree.proxy(payee).deposit(cents)
        self.emit({"cents": -cents})


class Teller(Server):
    moves = 0

    def __init__(self, name="teller"):
        self.name = name

    def move(self, cents, extra=None):
        trouble(self, f"{self.name}.before")
        note(self.tree.directory / "runs", self.name)
        self.tree.proxy("a").withdraw(cents)
        trouble(self, self.name)
        self.tree.proxy("b").deposit(cents)
        self.emit("moved")
        return self.moves

    def withdraw_and_die(self, cents, diary):
        try:
            self.tree.proxy("a").withdraw(cents)
        finally:
            die_once(diary)

    def move_by_threads(self, cents):
        note(self.tree.directory / "runs", self.name)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self.tree.proxy("a").withdraw, cents).result()
            thread.submit(self.tree.proxy("b").deposit, cents).result()

    def move_and_remind(self, cents):
        self.tree.proxy("a").attach(cast_after(3600, self.count))
        self.move(cents)

    def order(self, path, method, *args):
        cast(getattr(self.tree.proxy(path), method), *args)

    def relay(self, *paths):
        first, *rest = paths
        return self.tree.proxy(first).relay(*rest) if rest else self.tree.proxy(first).move(30)

    def move_or_refund(self):
        try:
            self.tree.proxy("teller").move(30)
        except NotRunning:
            self.tree.proxy("a").deposit(30)
        trouble(self, self.name)

    def move_or_refund_by_threads(self):
        with ThreadPoolExecutor(1) as thread:
            self.tree.proxy("a").withdraw(30)
            if thread.submit(self.tree.proxy("b").deposit, 30).exception():
                thread.submit(self.tree.proxy("a").deposit, 30).result()
        trouble(self, self.name)

    def move_or_refund_by_a_thread(self):
        self.tree.proxy("a").withdraw(30)
        try:
            self.tree.proxy("b").deposit(30)
        except Refusal:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self.tree.proxy("a").deposit, 30).result()
        trouble(self, self.name)

    def sweep(self):
        a = self.tree.proxy("a")
        with ThreadPoolExecutor(1) as thread:
            cents = thread.submit(a.balance).result()
            thread.submit(a.withdraw, cents - self.moves).result()
        self.tree.proxy("b").deposit(cents)

    def pay_or_refund_in_a_thread(self):
        def pay():
            self.tree.proxy("a").withdraw(30)
            try:
                self.tree.proxy("b").deposit(30)
            except Exception:
                self.tree.proxy("a").deposit(30)

        with ThreadPoolExecutor(1) as thread:
            thread.submit(pay).result()

    def deposit_own_pid_by_thread(self):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self.tree.proxy("b").deposit, os.getpid()).result()

    def withdraw_under_keys(self, diary):
        def withdraw(key):
            with once(key):
                self.tree.proxy("a").withdraw(10)

        with ThreadPoolExecutor(1) as thread:
            for key in "ba" if Path(diary).exists() else "ab":
                thread.submit(withdraw, key).result(), die_once(diary)

    def fan_out(self):
        self.tree.proxy("a").withdraw(60)
        with ThreadPoolExecutor(1) as thread:
            calls = [thread.submit(self.tree.proxy(name).deposit, 30) for name in "bc"]
        return [call.result() for call in calls]

    def pay_by_thread_or_refund(self):
        self.tree.proxy("a").withdraw(30)
        with ThreadPoolExecutor(1) as thread:
            if thread.submit(self.tree.proxy("b").deposit, 30).exception():
                self.tree.proxy("a").deposit(30)
        trouble(self, self.name)

    def withdraw_by_thread_and_wait(self):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self.tree.proxy("a").withdraw, 30).result()
        raise NotYet(0)

    def pay_and_tell(self):
        try:
            self.move(30)
        finally:
            self.tree.proxy("c").attach("tried")

    def move_and_tell(self):
        try:
            self.tree.proxy("teller").move(30)
        finally:
            self.tree.proxy("c").attach("tried")

    def move_or_complain(self):
        try:
            self.tree.proxy("teller").move(30)
        except SupervisorError as error:
            raise RuntimeError("it failed") from error

    def pay_each(self, amounts):
        for name, cents in amounts.items():
            self.tree.proxy(name).deposit(cents)

    def move_and_keep(self, size):
        self.move(30), self.emit("x" * size)

    def wait(self, seconds):
        raise NotYet(seconds)

    def count(self):
        return self.moves

    def apply(self, event):
        self.moves += 1
