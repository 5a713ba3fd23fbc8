"""A program's requests to the supervisors of one tree."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any, TypeVar
from weakref import WeakValueDictionary, finalize

from supervisor._calling import gate, launch
from supervisor._calling.client import Client
from supervisor._calling.connection import Connection
from supervisor._calling.descriptors import with_descriptors
from supervisor._calling.guest import await_root
from supervisor._calling.pool import Pool
from supervisor._calling.waiting import BLOCKING, Waiter, await_message, complete
from supervisor._core import codec, context, messages
from supervisor._core.messages import Request
from supervisor._core.resend import Loss, Resends
from supervisor._core.spec import Settings, Spec, join
from supervisor._os import forks, ids, system
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._store.directory import is_in_place
from supervisor.errors import GaveUp, NotRunning, StartError, SupervisorError, UnknownChild

T = TypeVar("T")
Check = Callable[[], Awaitable[object]]

_sessions: "WeakValueDictionary[str, Session]" = WeakValueDictionary()


class Session:
    """Safe to share between threads. A fork or an unpickled copy reconnects when it is used."""

    def __init__(
        self, spec: Spec, settings: Settings, token: str = "", is_guest: bool = False
    ) -> None:
        # Each pipe needs it. Now, because Ctrl-C or a fork during an import can wedge it, and not
        # at the top, because it would slow the start of each server that imports this package.
        import multiprocessing.connection  # noqa: F401

        self.client = Client(spec, settings, is_guest)
        self.added: dict[str, Spec] = {}  # Children added at run time, to bring them back.
        self.on_demand: dict[object, Spec] = {}  # One for each class, for the gate.
        self.links_on_demand: WeakValueDictionary[str, Any] = WeakValueDictionary()  # By path.
        self.pool = Pool()
        self.next_nudge = Deadline(0)
        self._token = token or ids.random_hex(8)
        self._reset()
        _sessions[self._token] = self
        finalize(self, self.client.close)

    def __reduce__(self) -> tuple[Any, ...]:
        client = self.client
        return _unpickle, (
            client.spec,
            self.settings,
            self._token,
            dict(self.added),
            client.is_guest,
        )

    def _reset(self) -> None:
        self.new_id = map(f"{ids.random_hex(8)}-".__add__, map(repr, count())).__next__
        self._supervisors: dict[str, int] = {}  # The PID that each was last seen with.

    @property
    def settings(self) -> Settings:
        return self.client.settings

    def open(self, replace: bool = False) -> None:
        """Start or join the tree, and wait until its listed children are ready."""
        try:
            if replace and self.client.is_open_already():
                self.restart(self.client.spec)
            else:
                self.ask(messages.AwaitBoot(), fresh=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.client.close()
        self.pool.shed(0)

    def stop(self) -> None:
        self.client.stop()
        if not self.client.is_in_child:
            self.close()

    def wait(self) -> None:
        fresh = self.client.is_guest  # Or it would wait for a stopped tree to be started again.
        try:
            while True:
                self.ask(messages.AwaitBoot(), fresh=fresh)  # It replaces a dead or frozen root.
                complete(self._root(BLOCKING, fresh)).wait(0.2)
        except NotRunning as error:
            if isinstance(error, GaveUp) or not is_in_place(self.settings):
                raise

    def restart(self, spec: Spec | None) -> None:
        new = launch.from_here(spec or self.client.spec, self.settings)
        self.client.check_may_restart()
        new = gate.admit(new, [*self.added.values(), *self.on_demand.values()])

        async def end(root: Connection) -> None:
            with suppress(*LOST):
                pipe = await root.new_pipe(BLOCKING)
                await _exchange(BLOCKING, root, pipe, messages.RestartTree(launch=new))

        async def replace() -> None:
            self.client.restart(new, lambda root: complete(end(root)))

        complete(self._in_turn(BLOCKING, replace))
        if not self.client.is_in_child:
            self.ask(messages.AwaitBoot())
            for path in new.long_logs:  # The boot has not waited for these.
                with suppress(StartError, NotRunning, UnknownChild):
                    self.ask(*self.about(messages.GetPid, path))
        gate.clear_earlier(new)

    def root_pid(self) -> int:
        reach = partial(self._root, BLOCKING)
        while system.is_doomed(pid := complete(self._in_turn(BLOCKING, reach)).pid):
            complete(BLOCKING.sleep(0.001))
        return pid

    def about(
        self, kind: type[Request], path: str, spec: Spec | None = None, create: bool = False
    ) -> tuple[Request, str]:
        """A request about a child, and the path of the supervisor that takes it."""
        under, _, name = path.rpartition("/")
        return kind(name, spec or self.added.get(path), create), under

    def ask(self, request: Request, under: str = "", *, fresh: bool = False) -> Any:
        """Put a request to the supervisor at `under`, through any deaths on the way."""
        resends, clock = Resends(), Deadline()
        request = request._replace(token=request.token or self.new_id())

        async def put(root: Connection, name: str, under: str) -> Any:
            nonlocal request
            pipe = await self._descend(BLOCKING, root, under)

            async def check() -> None:
                clock.elapsed()
                await root.new_pipe(BLOCKING)

            sent, request = request._replace(name=name), request._replace(resent=True)
            try:
                return await _exchange(BLOCKING, root, pipe, sent, check)
            except UnknownChild:  # It was answered, so one to the present path is no resend.
                request = request._replace(resent=sent.resent)
                raise

        async def attempt() -> Any:
            return await _by_either_path(await self._root(BLOCKING, fresh), request, under, put)

        while True:
            with suppress(*LOST):
                return complete(self._in_turn(BLOCKING, attempt))
            resends = resends.after(Loss(clock.elapsed(), self.settings.timeout))
            if resends.pause is None:
                what = f"the request {type(request).__name__} about {join(under, request.name)!r}"
                raise resends._replace(since=0).error(what)
            complete(BLOCKING.sleep(resends.pause))

    async def attempt(
        self, waiter: Waiter, request: Request, under: str, check: Check | None = None
    ) -> tuple[Mailbox, Any]:
        """One attempt at a request. Returns the pipe that it went over, and the answer."""

        async def put(root: Connection, name: str, under: str) -> tuple[Mailbox, Any]:
            pipe = await self._descend(waiter, root, under, check)
            return pipe, await _exchange(waiter, root, pipe, request._replace(name=name), check)

        async def attempt() -> tuple[Mailbox, Any]:
            return await _by_either_path(await self._root(waiter), request, under, put)

        if isinstance(request, messages.Nudge):  # To wait would hold up the call that it is for.
            return await attempt()
        return await self._in_turn(waiter, attempt)

    def _in_turn(self, waiter: Waiter, work: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        return with_descriptors(waiter, self.pool, self.settings.timeout, work)

    async def _root(self, waiter: Waiter, fresh: bool = False) -> Connection:
        if root := self.client.root_at_hand():
            return root
        reach = partial(waiter.run_slow, partial(self.client.root, fresh))
        return await await_root(waiter, self.settings.directory, self.settings.timeout, reach)

    async def _descend(
        self, waiter: Waiter, root: Connection, path: str, check: Check | None = None
    ) -> Mailbox:
        """Walk a new pipe down to the supervisor at this path."""
        pipe, here = await root.new_pipe(waiter), ""
        await self._bring_back(waiter, here, root.pid)
        for name in path.split("/") if path else ():
            here = join(here, name)
            descend = messages.Descend(name, self.added.get(here))
            pid = await _exchange(waiter, root, pipe, descend, check)
            await self._bring_back(waiter, here, pid)
        return pipe

    async def _bring_back(self, waiter: Waiter, parent: str, pid: int) -> None:
        """Tell a new supervisor of the added children that no proxy's call would wake."""
        if self._supervisors.get(parent) == pid:
            return
        self._supervisors[parent] = pid  # First, as each request below comes through here.
        try:
            for path, spec in self.added.copy().items():
                if spec.kind != "server" and path.rpartition("/")[0] == parent:
                    with suppress(SupervisorError):
                        await self.attempt(waiter, *self.about(messages.BringBack, path))
        except BaseException:
            self._supervisors.pop(parent, None)
            raise


async def _by_either_path(
    root: Connection,
    request: Request,
    under: str,
    put: Callable[[Connection, str, str], Awaitable[T]],
) -> T:
    """Put a request by the path that was given, and if the tree has none such, by the present one.

    In that order, since a root that is ending for a deploy already names its successor's spec.
    """
    path = join(under, request.name) if request.name else under
    try:
        return await put(root, request.name, under)
    except UnknownChild:
        if request.spec is not None:
            raise
        tree = root.welcome.launch.spec
        if tree.is_retired(path):
            raise UnknownChild(
                f"{path!r} is retired: its log stays, and nothing serves it"
            ) from None
        present = tree.present_path(path)
        if root.welcome.ending and tree.find(present):
            raise EOFError from None  # The next root knows it.
        if present == path:
            raise
    under, _, name = present.rpartition("/") if request.name else (present, "", "")
    return await put(root, name, under)


async def _exchange(
    waiter: Waiter, root: Connection, pipe: Mailbox, request: Request, check: Check | None = None
) -> Any:
    message = codec.dumps(request)
    codec.check_size(message, "the child's spec")
    pipe.send(message)
    answer = codec.loads(await await_message(waiter, pipe, check or partial(root.new_pipe, waiter)))
    if isinstance(answer, SupervisorError | NoDescriptor):
        raise answer
    return answer


@cache
def inside() -> Session:
    """The session with the tree that this process belongs to."""
    if context.launch is None:
        raise NotRunning("this process is not part of a tree")
    spec, settings = context.launch.spec, context.launch.settings
    return _unpickle(spec, settings, f"inside {settings.directory} {settings.inode}", {})


def _unpickle(
    spec: Spec, settings: Settings, token: str, added: dict[str, Spec], is_guest: bool = False
) -> Session:
    session = _sessions.get(token) or Session(spec, settings, token, is_guest)
    session.added = added | session.added
    return session


def _after_fork() -> None:
    for session in _sessions.values():
        session.pool.shed(0)
        session.client.after_fork()
        session._reset()


forks.in_each_fork(_after_fork)
