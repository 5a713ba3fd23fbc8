"""A scan, in its own process. Each reply waits to be taken, so a slow caller costs no memory."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from importlib import import_module

from supervisor._core.codec import Failure
from supervisor._core.messages import Call, Reply, Scan
from supervisor._core.spec import join
from supervisor._replaying import offline
from supervisor._replaying.apart import Apart, Source, load
from supervisor._replaying.asking import ask
from supervisor._replaying.watched import Died
from supervisor._store import paths, scanning, tombstones
from supervisor._store.witnesses import Witnesses
from supervisor.errors import LogGone, SupervisorError, Unanswered


def prepare(order: Scan, tick: Callable[[], object]) -> Apart:
    """This loads the user's code."""
    offline.enter(order.launch)
    for module in order.launch.settings.preload:
        import_module(module)
    load(spec := order.launch.spec.workers()[order.family])
    Call.decode(order.request)  # What it imports must not look like something a member has left.
    return Apart(spec, order.limit, tick)


def run(order: Scan, apart: Apart, send: Callable[[tuple[str, bytes]], object]) -> None:
    """Sends each member's name with its encoded `Reply`."""
    spec = order.launch.spec.workers()[order.family]
    # One that is in its first call would be listed again if its log came meanwhile.
    members = scanning.members(order.folder, only_logged=True)
    sources = (Source(join(order.family, name), log) for name, log in members)
    with closing(apart.each(sources, partial(ask, spec, order.request))) as results:
        for source, reply in results:
            if isinstance(reply, Died):
                reply = _failed(Unanswered(f"{source.path!r} gave no answer: {reply}"))
            send((source.path.rpartition("/")[2], reply))
    for name, log in _gone(order):
        send((name, _failed(LogGone(f"the log of {join(order.family, name)!r} is gone: {log}"))))


def _gone(order: Scan) -> Iterator[tuple[str, str]]:
    """Members whose logs were deleted, and so are not listed. `Witnesses.missing` is not flat."""
    witnesses = Witnesses(order.launch.settings.directory)
    with suppress(FileNotFoundError), os.scandir(witnesses.mark_of(order.folder)) as marks:
        for stem in (mark.name.partition(".")[0] for mark in marks):
            log = f"{order.folder}/{stem}{paths.LOG_SUFFIX}"
            is_missing = not os.access(log, os.F_OK) and witnesses.has_existed(log)
            if is_missing and not tombstones.is_erased(log):
                yield stem, log


def _failed(error: SupervisorError) -> bytes:
    error.maybe_applied = False
    return Reply(0, failure=Failure.of(error)).encode()
