"""Real faults, for real processes. This module needs no pytest; a failed check is an assert."""

import os
import random
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from supervisor import logs
from supervisor._calling import gate
from supervisor._calling.link import Link
from supervisor._calling.proxy import Proxy, link_of
from supervisor._calling.specs import check_seconds
from supervisor._calling.tree import resolve
from supervisor._core import compare
from supervisor._core.bookkeeping import due_of
from supervisor._os import system
from supervisor._os.deadline import Deadline
from supervisor._store import mistaken, scanning
from supervisor._store.armed_faults import ArmedFaults, skip_time, skipped_time
from supervisor.errors import NotRunning, UnknownChild, suggestion
from supervisor.testing import (
    CRASH_POINTS,
    DELIVERY_CRASH_POINTS,
    INNER_CRASH_POINTS,
    LETTER_CRASH_POINTS,
)
from supervisor.testing.processes import wait_until
from supervisor.tree import Supervisor, Tree


class Storm(threading.Thread):
    """Kills at random until it is told to end. `kills` counts them."""

    def __init__(self, victims: list[tuple[Tree, Any]], seed: int, interval: float) -> None:
        super().__init__(name="storm", daemon=True)
        self.kills = 0
        self.seed = seed
        self.error: Exception | None = None
        self.over = threading.Event()
        self._victims, self._interval, self._random = victims, interval, random.Random(seed)

    def strike(self, pause: float) -> None:
        """Aim, pause, kill. Aiming waits for a restart, and the pause lets the victim work."""
        with suppress(NotRunning, UnknownChild, psutil.NoSuchProcess):  # It is down for now.
            victim = psutil.Process(self._aim())
            if not self.over.wait(pause):
                victim.kill()
                self.kills += 1

    def run(self) -> None:
        try:
            while not self.over.wait(self._interval / 10):
                self.strike(self._random.uniform(0, 1.8 * self._interval))
        except Exception as error:
            self.error = error

    def _aim(self) -> int:
        tree, child = self._random.choice(self._victims)
        if child == "" and self._random.random() > 0.1:  # A tree: mostly, one of its children.
            return self._random.choice(
                [c.pid for c in tree.which_children() if c.pid] or [tree.pid()]
            )
        return tree.pid(child)


class Faults:
    """A target is a proxy or a tree, or anything whose `__supervised__()` gives one."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed = random.SystemRandom().randrange(1 << 32) if seed is None else seed
        self.story: list[str] = []  # What was done, for the report of a failed test.
        self.directories: set[Path] = set()
        self._frozen: list[psutil.Process] = []

    def kill(self, target: object, path: str = "") -> int:
        """SIGKILL the target, or the tree's child at `path`. Returns its PID once it is gone."""
        process = self._process(target, path, "kill")
        family = process.children(recursive=True)
        process.kill()
        wait_until(lambda: all(system.has_ended(p.pid) for p in [process, *family]))
        with suppress(psutil.TimeoutExpired):  # Its parent may be frozen, and leave a zombie.
            process.wait(1)
        return process.pid

    def freeze(self, target: object, path: str = "") -> int:
        """SIGSTOP the target, or the tree's child at `path`. Returns its PID once it stands."""
        process = self._process(target, path, "freeze")
        self._stop(process)
        self._frozen.append(process)
        return process.pid

    def thaw(self) -> None:
        """SIGCONT all that was frozen and is still there."""
        while self._frozen:
            with suppress(psutil.NoSuchProcess):
                self._frozen.pop().resume()

    def crash_at(self, target: object, point: str) -> AbstractContextManager[None]:
        """In the block, the server's process dies by SIGKILL at this step of a call, once.

        At a point around inner calls, it dies once for each inner call.
        """
        points = CRASH_POINTS + INNER_CRASH_POINTS + DELIVERY_CRASH_POINTS + LETTER_CRASH_POINTS
        if point not in points:
            raise ValueError(f"unknown crash point {point!r}{suggestion(point, points)}")
        return self._armed(target, point)

    def disk_full(self, target: object) -> AbstractContextManager[None]:
        """In the block, each append writes half of its record and then fails with ENOSPC."""
        return self._armed(target, "disk_full")

    def sync_fails(self, target: object) -> AbstractContextManager[None]:
        """In the block, the sync of an appended record fails with EIO, once."""
        return self._armed(target, "sync_fails")

    def power_cut(self, target: object, *, keep: float = 0.0) -> int:
        """Kill a server, and drop its unsynced bytes but for this share. Returns how many went."""
        link = self._link(target)
        process = self._process(target, "", "power_cut")
        self._stop(process)
        log = link.log_file()
        size, synced = log.stat().st_size, _armed_faults(link).synced()
        lost = round((size - synced) * (1 - keep))
        os.truncate(log, size - lost)
        process.kill()
        return lost

    @contextmanager
    def storm(
        self, *targets: object, seed: int | None = None, interval: float = 0.02
    ) -> Iterator[Storm]:
        """Kill at once, then about every `interval` seconds. In a tree, any process may be hit."""
        storm = Storm(
            [self._resolve(t) for t in targets], self.seed if seed is None else seed, interval
        )
        self.story.append(f"storm on {', '.join(map(repr, targets))} with seed {storm.seed}")
        storm.strike(0)
        storm.start()
        try:
            yield storm
        finally:
            storm.over.set()
            storm.join()
            self.story.append(f"the storm ended after {storm.kills} kills")
        if storm.error:
            raise storm.error
        if not storm.kills:
            raise AssertionError("the storm never fired: its targets were not running")

    def settle(self, target: object, *, seconds: float = 30.0) -> None:
        """Wait until no cast or timer in the tree is due and undelivered."""
        __tracebackhide__ = True
        tree, _ = self._resolve(target)
        due: list[str] = []

        def is_settled() -> bool:
            tree.pid()  # A root that was killed comes back only when it is wanted.
            # Logs are not read all at one moment, so none may have changed meanwhile.
            before, now = _sizes(tree.directory), time.time() + skipped_time(tree.directory)
            due[:] = [
                f"{cast['method']}() to {cast['to']!r}"
                for bookkeeping in scanning.all_bookkeeping(tree.directory, lambda _: True)
                for cast in bookkeeping.outbox.values()
                if due_of(cast) <= now
            ]
            return not due and before == _sizes(tree.directory)

        if not any(is_settled() for _ in Deadline(seconds).tries(0.02)):
            raise AssertionError(f"undelivered after {seconds:g} s: {', '.join(due[:10])}")

    def skip_time(self, target: object, seconds: float) -> None:
        """Set the clock of the tree's timers forward. `settle` waits for those that then fire."""
        tree, _ = self._resolve(target)
        if not tree._session.settings.testing:
            raise RuntimeError(f"the tree of {target!r} was not started for testing")
        check_seconds("seconds", seconds, zero=True)
        self.story.append(f"skipped {seconds:g} s")
        skip_time(tree.directory, seconds)

    def assert_replays(self, target: object) -> None:
        """Fail unless the server's attributes equal those that a replay of its log gives.

        Attributes that `on_start` assigned are not state, and are left out.
        """
        __tracebackhide__ = True
        if difference := self._link(target).call(compare.METHOD):
            raise AssertionError(f"{target!r} differs from a replay of its log:\n{difference}")

    def assert_opens(self, spec: Supervisor, directory: str | os.PathLike[str]) -> None:
        """Fail unless a deploy of this spec over the directory would pass the gate.

        Nothing is started or changed, so the directory may be a kept copy of real data.
        """
        __tracebackhide__ = True
        if not logs.find(folder := resolve(directory)):  # A mistyped name must not pass.
            raise AssertionError(f"{folder} holds no logs")
        if mistake := mistaken.why_another(folder, directory):
            raise AssertionError(mistake)
        if error := gate.check(spec.to_spec(), folder).error():
            raise AssertionError(f"the code does not fit {folder}:\n{error}")

    @contextmanager
    def _armed(self, target: object, fault: str) -> Iterator[None]:
        __tracebackhide__ = True
        armed = _armed_faults(self._link(target))
        self.story.append(f"{fault} armed on {target!r}")
        armed.arm(fault)
        try:
            yield
        finally:
            fired = armed.disarm(fault)
            self.story.append(f"{fault} {'fired' if fired else 'never fired'}")
        if not fired:
            raise AssertionError(f"{fault} was armed on {target!r} and never fired")

    def _resolve(self, target: Any) -> tuple[Tree, Any]:
        """The tree, and what its `pid` takes."""
        found = target.__supervised__() if hasattr(target, "__supervised__") else target
        if not isinstance(found, Proxy | Tree):
            raise TypeError(f"a target is a card, a proxy, a keeper or a tree, not {target!r}")
        tree = found if isinstance(found, Tree) else Tree(link_of(found).session)
        self.directories.add(tree.directory)
        return tree, "" if found is tree else found

    def _link(self, target: object) -> Link:
        _, proxy = self._resolve(target)
        if proxy == "":
            raise TypeError(f"this fault needs one server, a card or a proxy, not {target!r}")
        if not link_of(proxy).session.settings.testing:
            raise RuntimeError(f"the tree of {target!r} was not started for testing")
        return link_of(proxy)

    def _process(self, target: object, path: str, action: str) -> psutil.Process:
        tree, child = self._resolve(target)
        pid = tree.pid(child or path)
        self.story.append(f"{action} {path or repr(target)} (pid {pid}) at {time.strftime('%X')}")
        return psutil.Process(pid)

    def _stop(self, process: psutil.Process) -> None:
        process.send_signal(signal.SIGSTOP)
        with suppress(psutil.NoSuchProcess):
            wait_until(lambda: process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))


def _sizes(directory: Path) -> dict[str, int]:
    return {log: os.stat(directory / log).st_size for log in logs.find(directory)}


def _armed_faults(link: Link) -> ArmedFaults:
    return ArmedFaults(link.session.settings.directory, link.path)
