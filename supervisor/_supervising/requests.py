"""A supervisor's side of each request: who gets a mailbox, who waits, who is turned away."""

from collections.abc import Callable
from contextlib import suppress

from supervisor._core import codec, context, messages
from supervisor._core.lifecycle import Event
from supervisor._core.messages import Activity, Description, Request
from supervisor._core.spec import Spec, join
from supervisor._os import ids, polling, stacks, system
from supervisor._os.channel import NoDescriptor, Signal
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._store import operator_log
from supervisor._supervising.child import Child
from supervisor._supervising.supervisor import Supervisor
from supervisor.errors import (
    ChildExists,
    LogGone,
    NotRunning,
    StartError,
    SupervisorError,
    UnknownChild,
    suggestion,
)


class Requests:
    def __init__(self, supervisor: Supervisor, on_boot: Callable[[], object]) -> None:
        self.supervisor, self._on_boot = supervisor, on_boot
        self._greeting = codec.dumps(ids.pid())
        self._await_boot: list[Mailbox] = []
        self.handlers: dict[type[Request], Callable[[Mailbox, Request], object]] = {
            messages.AwaitBoot: self._await_start,
            messages.ListChildren: self._list,
            messages.Describe: self._describe,
            messages.BringBack: self._bring_back,
            messages.Connect: self._connect,
            messages.Descend: self._descend,
            messages.GetPid: self._get_pid,
            messages.Nudge: self._nudge,
            messages.Observe: self._observe,
            messages.AskForStack: self._ask_for_stack,
            messages.ForceStack: self._ask_for_stack,
            messages.StartChild: self._start,
            messages.RestartChild: self._restart,
            messages.TerminateChild: self._terminate,
            messages.DeleteChild: self._delete,
            messages.EraseChild: self._erase,
            messages.SleepChild: self._sleep,
        }

    def accept(self, pipe: Mailbox) -> None:
        """Greet a pipe at once, which shows that this supervisor lives, and await its request."""
        with suppress(*LOST):
            pipe.send(self._greeting)
            self.supervisor.loop.expect(pipe, lambda message: self._dispatch(pipe, message))

    def turn(self) -> bool:
        """One round of the supervisor's work. True if a tick has passed."""
        was_booting = self.supervisor.booting
        ticked = self.supervisor.turn()
        if was_booting and not self.supervisor.booting:
            self._on_boot()
        # One that ends does not answer, so the program goes on to the next root.
        while self._await_boot and not (self.supervisor.booting or self.supervisor.ending):
            self.answer(self._await_boot.pop(), None)
        return ticked

    def answer(self, pipe: Mailbox, value: object) -> None:
        """Send the last message on a pipe. An exception is raised by whoever reads it."""
        self.supervisor.loop.send(pipe, codec.dumps(value), then=pipe.close)

    def _dispatch(self, pipe: Mailbox, message: bytes) -> None:
        try:
            request: Request = codec.loads(message)
            if not self.supervisor.holds_back(request, lambda: self._dispatch(pipe, message)):
                self.handlers[type(request)](pipe, request)
        except (SupervisorError, NoDescriptor) as error:
            self.answer(pipe, error)
        except Exception as error:  # One program's bad request must not end everyone's tree.
            operator_log.note(f"a request failed: {codec.format_traceback(error)}")
            self.answer(pipe, SupervisorError(f"the request failed: {codec.describe(error)}"))

    def _await_start(self, pipe: Mailbox, request: Request) -> None:
        self._await_boot = [
            other for other in self._await_boot if not polling.is_readable(other.fd)
        ]
        self._await_boot.append(pipe)

    def _list(self, pipe: Mailbox, request: Request) -> None:
        self.answer(pipe, [child.info() for child in self.supervisor.children.values()])

    def _describe(self, pipe: Mailbox, request: Request) -> None:
        if member := self.supervisor.spec_of(request.name):
            return self.answer(pipe, Description(member, listed=True))
        child = self._find(request)
        self.answer(pipe, Description(child.spec, child.state.listed))

    def _bring_back(self, pipe: Mailbox, request: Request) -> None:
        self._find_or_add(request)
        self._describe(pipe, request)

    def _connect(self, pipe: Mailbox, request: Request) -> None:
        child = self._find_or_add(request)
        if child.spec.kind != "server":
            raise UnknownChild(f"{child.path!r} is now a {child.spec.kind}, and takes no calls")
        self._when_up(child, pipe, lambda: child.state.status == "running" and _pass(child, pipe))
        if pipe in child.waiters and self._is_crowded():
            del child.waiters[pipe]
            self.answer(pipe, NoDescriptor("too many callers wait at the supervisor"))

    def _is_crowded(self) -> bool:
        """Waiting requests must not take the descriptors that their children need to start."""
        waiting = sum(len(child.waiters) for child in self.supervisor.awaited)
        return waiting > system.descriptor_limit() // 10

    def _descend(self, pipe: Mailbox, request: Request) -> None:
        """A supervisor answers even while it starts or stops."""
        child = self._find_or_add(request)
        if not child.spec.supervises:
            raise UnknownChild(f"{child.path!r} is a {child.spec.kind}, and has no children")
        self._when_up(child, pipe, lambda: _pass(child, pipe))

    def _get_pid(self, pipe: Mailbox, request: Request) -> None:
        self._answer_pid(self._find_or_add(request), pipe, even_if_done=False)

    def _nudge(self, pipe: Mailbox, request: Request) -> None:
        """Only so can a frozen server be known to have work."""
        child = self.supervisor.children.get(request.name)
        if child is None or (process := child.process) is None:
            return self.answer(pipe, Activity())
        if child.spec.kind == "server":
            process.post(Signal.NUDGE)
            child.notify()  # Its channel may have been full.
        self.answer(
            pipe, Activity(process.pid, process.waiting, process.ready, process.heartbeat.task)
        )

    def _observe(self, pipe: Mailbox, request: Request) -> None:
        self.answer(pipe, self.supervisor.observe(request.name))

    def _ask_for_stack(self, pipe: Mailbox, request: Request) -> None:
        """Only a process's parent can signal it and be sure that its PID has not been reused."""
        child = self.supervisor.children.get(request.name)
        number = stacks.FORCE if isinstance(request, messages.ForceStack) else stacks.ASK
        self.answer(pipe, bool(child and child.process and child.process.ask_for_stack(number)))

    def _start(self, pipe: Mailbox, request: Request) -> None:
        assert request.spec is not None
        if self.supervisor.spec.kind == "family":
            raise ChildExists(f"every name in the family {self.supervisor.path!r} is a member's")
        child = self.supervisor.children.get(request.name)
        if child is None:
            _check_has_not_moved(join(self.supervisor.path, request.name))
            child = self.supervisor.add(request.spec, listed=False, create=True, first_start=True)
            child.token = request.token
        elif child.token != request.token:
            raise ChildExists(f"there is already a child named {child.path!r}")
        self._answer_pid(child, pipe, even_if_done=True)

    def _restart(self, pipe: Mailbox, request: Request) -> None:
        child = self._find_or_add(request)
        if not request.resent:
            _check_is_down(child)
        self.supervisor.tell(child, Event.START)
        self._answer_pid(child, pipe, even_if_done=True)

    def _terminate(self, pipe: Mailbox, request: Request) -> None:
        if (child := self._find_unless_freed(request)) is None:
            return self.answer(pipe, None)
        operator_log.note(f"{child.path}: stopping it, as asked")
        self.supervisor.tell(child, Event.TERMINATE)
        self._when_down(child, pipe)

    def _delete(self, pipe: Mailbox, request: Request) -> None:
        if child := self._find_unless_freed(request):
            _check_is_down(child)
            self.supervisor.tell(child, Event.DELETE)
        self.answer(pipe, None)

    def _erase(self, pipe: Mailbox, request: Request) -> None:
        self.supervisor.erase(request.name, pipe, lambda outcome: self.answer(pipe, outcome))

    def _sleep(self, pipe: Mailbox, request: Request) -> None:
        child = self._look_up(request)
        if child is None or not child.spec.on_demand:
            return self.answer(pipe, None)
        self.supervisor.tell(child, Event.SLEEP)
        self._when_down(child, pipe)

    def _look_up(self, request: Request) -> Child | None:
        """The child of that name, which must be the one that the request's spec describes."""
        child, spec = self.supervisor.children.get(request.name), request.spec
        if child and spec and not child.is_meant_by(spec):
            raise ChildExists(
                f"the name {child.path!r} belongs to another child: "
                f"{_in_brief(child.spec)}, and not {_in_brief(spec)}"
            )
        return child

    def _find(self, request: Request) -> Child:
        supervisor = self.supervisor
        if child := self._look_up(request):
            return child
        wanted = join(supervisor.path, request.name)
        known = [child.path for child in supervisor.children.values()]
        known += [path for path in supervisor.spec.outline(supervisor.path) if path != wanted]
        raise UnknownChild(f"there is no child {wanted!r}{suggestion(wanted, known)}")

    def _find_or_add(self, request: Request) -> Child:
        supervisor = self.supervisor
        if request.name not in supervisor.children and (member := supervisor.spec_of(request.name)):
            supervisor.add(member, listed=False, create=True)
        if request.spec and request.name not in self.supervisor.children:
            path = join(self.supervisor.path, request.name)
            _check_has_not_moved(path)
            statuses = self.supervisor.statuses
            if request.spec.on_demand and statuses.is_anothers(path, request.spec.identity):
                raise ChildExists(f"the name {path!r} belongs to another child")
            self.supervisor.add(request.spec, listed=False, create=request.create)
        return self._find(request)

    def _find_unless_freed(self, request: Request) -> Child | None:
        """None if this very request, when it was first sent, may have freed the name."""
        try:
            return self._find_or_add(request)
        except UnknownChild:
            path = join(self.supervisor.path, request.name)
            if request.resent and not self.supervisor.statuses.is_taken(path):
                return None
            raise

    def _answer_pid(self, child: Child, pipe: Mailbox, even_if_done: bool) -> None:
        def attempt() -> bool:
            process = child.process
            if process is None or child.state.status != "running":
                return False
            if not even_if_done and (child.state.then or system.is_doomed(process.pid)):
                return False
            self.answer(pipe, process.pid)
            return True

        self._when_up(child, pipe, attempt)

    def _when_up(self, child: Child, pipe: Mailbox, attempt: Callable[[], bool]) -> None:
        """Keep attempting until it works, or until the child is known not to come."""
        before = child.state
        self.supervisor.tell(child, Event.WANTED)
        if before.status == "failed" and before.last_exit and before.last_exit.hung:
            raise _start_error(child)  # Now, rather than after it has hung once more.

        def waiter() -> bool:
            state = child.state
            if state.status == "stopped":
                why = f"{child.path!r} is stopped; restart_child starts it again"
                self.answer(pipe, NotRunning(why))
            elif state.status == "waiting" and (why := self.supervisor.shortage):
                self.answer(pipe, StartError(f"{child.path!r} cannot start now: {why}"))
            elif state.status not in ("failed", "gone"):
                return attempt()
            elif state.failing_since is not None:
                self.answer(pipe, _start_error(child))
            else:  # It went to sleep. Its caller asks again, which wakes it.
                pipe.close()
            return True

        self._park(child, pipe, waiter)

    def _when_down(self, child: Child, pipe: Mailbox) -> None:
        process = child.process if child.state.then else None

        def waiter() -> bool:
            if process is not None and child.process is process:
                return False
            self.answer(pipe, None)
            return True

        self._park(child, pipe, waiter)

    def _park(self, child: Child, pipe: Mailbox, waiter: Callable[[], bool]) -> None:
        if not waiter():
            child.waiters[pipe] = waiter
            self.supervisor.awaited.add(child)


def _pass(child: Child, pipe: Mailbox) -> bool:
    if (process := child.process) is None:
        return False
    was_idle = process.is_idle
    if not process.post(Signal.MAILBOX, pipe):
        if was_idle:  # Too many descriptors are in flight. It is now watched, and must not sleep.
            with suppress(OSError):
                process.channel.post(Signal.NUDGE)
        return False
    pipe.close()  # Or the caller would not see the child's end close.
    return True


def _in_brief(spec: Spec) -> str:
    return spec.signature[:200] + (f" with the log {spec.log}" if spec.log else "")


def _check_has_not_moved(path: str) -> None:
    """A child that took an old path would begin with an empty log, and get another's calls."""
    if context.launch and (present := context.launch.spec.present_path(path)) != path:
        raise ChildExists(f"the name {path!r} belongs to {present!r}, by its formerly=")


def _check_is_down(child: Child) -> None:
    if child.state.status not in ("stopped", "failed"):
        raise ChildExists(f"{child.path!r} is {child.state.status}; terminate it first")


def _start_error(child: Child) -> SupervisorError:
    cause = child.state.last_exit.error if child.state.last_exit else None
    error = LogGone if cause is LogGone else child.state.start_error
    return error(f"{child.path!r} cannot start: {child.state.reason}")
