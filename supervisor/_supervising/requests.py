"""A supervisor's side of each request: who gets a mailbox, who waits, who is turned away."""

import os
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from supervisor._core import codec
from supervisor._core.spec import Request, join
from supervisor._os import system
from supervisor._os.mailbox import LOST, NUDGE, PIPE, Mailbox
from supervisor._store import operator_log
from supervisor._supervising.child import Entry
from supervisor._supervising.supervisor import Monitor
from supervisor.errors import (
    ChildExists,
    LogGone,
    NotRunning,
    StartError,
    StartOnDamagedLog,
    SupervisorError,
    UnknownChild,
    suggestion,
)


class Desk:
    def __init__(self, monitor: Monitor, on_boot: Callable[[], None]) -> None:
        self.monitor, self._on_boot = monitor, on_boot
        self._answer = monitor.loop.answer
        self._greeting = codec.dumps(os.getpid())
        self._await_boot: list[Mailbox] = []

    def welcome(self, pipe: Mailbox) -> None:
        """Greet a pipe at once, which shows that this supervisor lives, and await its request."""
        with suppress(*LOST):
            pipe.send(self._greeting)
            self.monitor.loop.expect(pipe, lambda message: self._dispatch(pipe, message))

    def turn(self) -> bool:
        was_booting = self.monitor.booting
        ticked = self.monitor.turn()
        if was_booting and not self.monitor.booting:
            self._on_boot()
        while self._await_boot and not self.monitor.booting:
            self._answer(self._await_boot.pop(), None)
        return ticked

    def _dispatch(self, pipe: Mailbox, message: bytes) -> None:
        try:
            request: Request = codec.loads(message)
            getattr(self, f"do_{request.verb}")(pipe, request)
        except SupervisorError as error:
            self._answer(pipe, error)
        except Exception as error:  # One program's bad request must not end everyone's tree.
            operator_log.note(f"a request failed: {codec.format_traceback(error)}")
            self._answer(pipe, SupervisorError(f"the request failed: {codec.describe(error)}"))

    def do_boot(self, pipe: Mailbox, request: Request) -> None:
        self._await_boot.append(pipe)

    def do_list(self, pipe: Mailbox, request: Request) -> None:
        self._answer(pipe, [child.info() for child in self.monitor.children.values()])

    def do_describe(self, pipe: Mailbox, request: Request) -> None:
        child = self._find(request)
        self._answer(pipe, (child.spec, child.listed))

    def do_connect(self, pipe: Mailbox, request: Request) -> None:
        """Pass the pipe to a server, which greets it."""
        child = self._find(request)
        if child.spec.kind != "server":
            raise UnknownChild(f"{child.path!r} is now a {child.spec.kind}, and takes no calls")
        child.hurry()
        self._when_up(child, pipe, lambda: child.status == "running" and self._pass(child, pipe))

    def do_descend(self, pipe: Mailbox, request: Request) -> None:
        """Pass the pipe to a supervisor, which answers even while it starts or stops."""
        child = self._find(request)
        if child.spec.kind != "supervisor":
            raise UnknownChild(f"{child.path!r} is a {child.spec.kind}, and has no children")
        child.hurry()
        self._when_up(child, pipe, lambda: self._pass(child, pipe))

    def do_pid(self, pipe: Mailbox, request: Request) -> None:
        self._answer_pid(self._find(request), pipe)

    def do_nudge(self, pipe: Mailbox, request: Request) -> None:
        """A caller is waiting. Only so can a frozen server be known to have work."""
        child = self.monitor.children.get(request.name)
        if child is None or child.process is None or child.spec.kind != "server":
            return self._answer(pipe, (None, None))
        child.process.post(NUDGE)
        child.notify()  # Its door may have been full.
        self._answer(pipe, (child.process.pid, child.process.waiting_for))

    def do_start(self, pipe: Mailbox, request: Request) -> None:
        assert request.spec is not None
        child = self.monitor.children.get(request.name)
        if child is None:
            child = self.monitor.add(request.spec, listed=False, create=True, trial=True)
            child.token = request.token
        elif child.token != request.token:
            raise ChildExists(f"there is already a child named {child.path!r}")
        self._answer_pid(child, pipe, even_if_done=True)

    def do_restart(self, pipe: Mailbox, request: Request) -> None:
        child = self._find(request)
        if child.status in ("stopped", "failed"):
            self.monitor.start(child)
        elif not request.resent:
            raise ChildExists(f"{child.path!r} is {child.status}; terminate it first")
        self._answer_pid(child, pipe, even_if_done=True)

    def do_terminate(self, pipe: Mailbox, request: Request) -> None:
        if (child := self._find_unless_freed(request)) is None:
            return self._answer(pipe, None)
        operator_log.note(f"{child.path}: stopping it, as asked")
        self.monitor.stop(child, "delete" if child.spec.restart == "temporary" else "stop")
        self._when_down(child, pipe)

    def do_delete(self, pipe: Mailbox, request: Request) -> None:
        if child := self._find_unless_freed(request):
            if child.status not in ("stopped", "failed"):
                raise ChildExists(f"{child.path!r} is {child.status}; terminate it first")
            self.monitor.stop(child, "delete")
        self._answer(pipe, None)

    def do_sleep(self, pipe: Mailbox, request: Request) -> None:
        child = self.monitor.children.get(request.name)
        if child is None or not child.spec.on_demand or child.status == "stopped":
            return self._answer(pipe, None)
        self.monitor.stop(child, "sleep")
        self._when_down(child, pipe)

    def _path(self, request: Request) -> str:
        return join(self.monitor.path, request.name)

    def _find(self, request: Request) -> Entry:
        """The child of that name, brought back from the request's spec if it was forgotten."""
        monitor = self.monitor
        if request.spec and request.name not in monitor.children:
            monitor.add(request.spec, listed=False, create=request.create)
        if child := monitor.children.get(request.name):
            return child
        paths = [child.path for child in monitor.children.values()]
        paths += [
            path for path in monitor.spec.outline(monitor.path) if path != self._path(request)
        ]
        nearest = suggestion(self._path(request), paths)
        raise UnknownChild(f"there is no child {self._path(request)!r}{nearest}")

    def _find_unless_freed(self, request: Request) -> Entry | None:
        """None if this very request, when it was first sent, may have freed the name."""
        try:
            return self._find(request)
        except UnknownChild:
            if request.resent and not self.monitor.marks.is_taken(self._path(request)):
                return None
            raise

    def _pass(self, child: Entry, pipe: Mailbox) -> bool:
        if child.process is None or not child.process.post(PIPE, pipe):
            return False
        pipe.close()  # Or the caller would not see the child's end close.
        return True

    def _answer_pid(self, child: Entry, pipe: Mailbox, even_if_done: bool = False) -> None:
        def attempt() -> bool:
            process = child.process
            if process is None or child.status != "running":
                return False
            if not even_if_done and (child.leaving or system.is_doomed(process.pid)):
                return False
            self._answer(pipe, process.pid)
            return True

        self._when_up(child, pipe, attempt)

    def _when_up(self, child: Entry, pipe: Mailbox, attempt: Callable[[], bool]) -> None:
        """Keep attempting until it works, or until the child is known not to come."""
        if child.status == "failed" and child.due <= monotonic():
            self.monitor.start(child)  # In case it was mended.
            # Say so now, rather than after it has hung once more.
            if child.last_exit and child.last_exit.hung:
                raise StartError(f"{child.path!r} cannot start: {child.reason}")

        def waiter() -> bool:
            if child.status not in ("stopped", "failed"):
                return attempt()
            # If it went to sleep, closing the pipe has the caller ask again, which wakes it.
            if child.status == "failed" or self.monitor.children.get(child.spec.name) is child:
                self._answer(pipe, self._obstacle(child))
            return True

        self._park(child, waiter)

    def _when_down(self, child: Entry, pipe: Mailbox) -> None:
        process = child.process

        def waiter() -> bool:
            if process is not None and child.process is process:
                return False
            self._answer(pipe, None)
            return True

        self._park(child, waiter)

    def _park(self, child: Entry, waiter: Callable[[], bool]) -> None:
        if not waiter():
            child.waiters.append(waiter)

    def _obstacle(self, child: Entry) -> SupervisorError:
        if child.status == "stopped":
            return NotRunning(f"{child.path!r} is stopped; restart_child starts it again")
        if child.last_exit and child.last_exit.log_gone:
            return LogGone(f"{child.path!r} cannot start: {child.reason}")
        if child.last_exit and child.last_exit.log_damaged:
            return StartOnDamagedLog(f"{child.path!r} cannot start: {child.reason}")
        return StartError(f"{child.path!r} cannot start: {child.reason}")
