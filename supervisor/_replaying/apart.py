"""Replays any number of logs with one class, each as if it had a process to itself.

A fork for each log would take twenty times as long as reading it. So a fork goes on to the next
log for as long as the last has left nothing behind that the next could see.
"""

import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from supervisor._core import codec, context
from supervisor._core.spec import Spec
from supervisor._core.values import Values
from supervisor._replaying import offline
from supervisor._replaying.shared_state import SharedState
from supervisor._replaying.watched import Died, Watched
from supervisor._serving.class_state import ClassState
from supervisor.server import Server

_BATCH = 2000


class Source(NamedTuple):
    path: str  # The server's.
    log: str


class Subject(NamedTuple):
    """What a visit is given."""

    source: Source
    new: Callable[[], Server]  # Makes its blank server.
    values: Values
    beat: Callable[[], None]  # Call it for each record.
    tell: Callable[[object], None]  # Streams a result.
    is_first: bool  # No other server has been in this process.


class WantsOwnProcess(BaseException):
    """Raised by a visit that has told nothing yet, to be begun again as the first of a fork."""


def load(spec: Spec) -> tuple[Any, tuple[Any, ...]]:
    """A child's target and arguments. This runs the user's modules."""
    sys.path += [folder for folder in spec.sys_path if folder not in sys.path]
    return codec.loads(spec.code)  # type: ignore[no-any-return]


class Apart:
    """Make it after `offline.enter`, in a process that has loaded no other child's code."""

    def __init__(self, spec: Spec, limit: float, waiting: Callable[[], object]) -> None:
        """A visit may stand still for `limit`. `waiting` is called in each tick."""
        self.cls, self._args = load(spec)
        self._is_family, self._limit, self._waiting = spec.kind == "family", limit, waiting
        self._values, self.class_state = Values(self.cls), ClassState(self.cls)
        self._shared = SharedState(self.cls, self._args) if self._is_family else None
        self.visited = 0

    def each(
        self, sources: Iterable[Source], visit: Callable[[Subject], object]
    ) -> Generator[tuple[Source, Any], None, None]:
        """Each result that a visit tells, and a `Died` for each that raises, kills or hangs."""
        sources, batch = iter(sources), list[Source]()
        while batch := batch + list(islice(sources, _BATCH - len(batch))):
            fork = Watched()
            work = partial(self._visit_some, fork, batch, visit)
            try:
                with closing(fork.run(work, self._limit, self._waiting)) as results:
                    for at, result in results:
                        yield batch[at], result
                done = fork.place
            except Died as death:
                # Only the first of a fork is surely to blame. Any other is the next fork's first.
                done = fork.place or 1
                if not fork.place:
                    yield batch[0], death
            self.visited += done
            del batch[:done]
            self._waiting()

    def _visit_some(
        self, fork: Watched, batch: list[Source], visit: Callable[[Subject], object]
    ) -> None:
        assert context.runtime is not None
        directory, beat = context.runtime.address.directory, fork.beat

        def tell(result: object) -> None:
            fork.send((fork.place, result))

        for at, source in enumerate(batch):
            if at and not self._is_clean():
                return
            context.runtime = offline.Runtime(context.Address(directory, source.path), beat)
            name = (source.path.rpartition("/")[2],) * self._is_family
            new = partial(self.cls, *name, *self._args)
            try:
                visit(Subject(source, new, self._values, beat, tell, not at))
            except WantsOwnProcess:
                return
            fork.place = at + 1

    def _is_clean(self) -> bool:
        if self._shared is None:
            return False
        if self._shared.is_untouched():
            return True
        self.class_state.reset()
        self._shared.clear_caches()
        return self._shared.is_untouched()
