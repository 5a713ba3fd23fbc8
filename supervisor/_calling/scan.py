"""Asking every member of a family, through a process that has the running tree's code."""

import os
import subprocess
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

from supervisor._calling import interpreter
from supervisor._calling.child_paths import find_family
from supervisor._calling.connection import first_message
from supervisor._calling.session import Session
from supervisor._calling.waiting import note_wait
from supervisor._core import codec, context, policy
from supervisor._core.messages import Call, Reply, Scan
from supervisor._core.spec import Launch, join
from supervisor._os import system
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall
from supervisor._store.directory import check_in_place
from supervisor._store.index import Index
from supervisor.errors import LogGone, StartError, Unanswered, suggestion


def prepare(session: Session, family: str, method: str, args: tuple[Any, ...]) -> Scan:
    """Raises at once for a family or a method that the running tree lacks."""
    launch = _running(session)
    settings, spec = launch.settings, find_family(launch.spec, family)
    path = launch.spec.present_path(family)
    if not isinstance(method, str):
        raise TypeError(f"scan takes a method's name as text, not {method!r:.100}")
    if (present := dict(spec.renamed).get(method, method)) not in spec.methods:
        nearest = suggestion(method, spec.methods)
        raise AttributeError(f"{family!r} has no method {method!r} that may be called{nearest}")
    limit = spec.timeout or settings.call_timeout
    folder = Index.of_family(settings.directory, path).logs
    request = Call("", present, args, {}).encode()
    return Scan(launch, path, folder, request, limit, os.path.isdir(folder))


def replies(
    order: Scan, decode: Callable[[bytes], Reply] = Reply.decode
) -> Generator[tuple[str, Any], None, None]:
    """An exception's last note names its member."""
    with closing(_messages(order)) as messages:
        for name, message in messages:
            try:
                value = decode(message).result()
            except Exception as error:
                error.add_note(f"The scan was at {join(order.family, name)!r}.")
                raise
            yield name, value
    if order.had_folder and not os.path.isdir(order.folder):
        gone = LogGone(f"the scan of {order.family!r} is incomplete: its logs were moved")
        gone.maybe_applied = False
        raise gone


def _running(session: Session) -> Launch:
    check_in_place(session.settings)
    if session.client.is_in_child and context.launch:
        return context.launch
    session.root_pid()  # This waits for a root, as a call would.
    return session.client.root().welcome.launch


def _messages(order: Scan) -> Generator[tuple[str, bytes], None, None]:
    limit, owner = policy.start_limit(order.launch.settings.timeout), os.getpid()
    process, channel = interpreter.spawn(order.launch, "gate", read_only=True)
    try:
        channel.send(codec.dumps(order))
        while (message := first_message(channel, Stall(process.pid), limit)) is not None:
            note_wait()
            match codec.loads(message):
                case (name, reply):
                    yield name, reply
                case str(problem):
                    raise StartError(f"the scan of {order.family!r} cannot start: {problem}")
                case True:
                    return
        raise _unanswered(order, f"made no progress for {limit:g} s")
    except LOST:
        raise _unanswered(order, "died") from None
    finally:
        channel.close()
        if os.getpid() == owner:  # A fork of the caller has only a copy of this generator.
            with suppress(subprocess.TimeoutExpired):
                process.wait(10 * policy.TICK)  # It ends its own fork first.
            if process.returncode is None:
                system.kill(process.pid, group=True)
                process.wait()


def _unanswered(order: Scan, what: str) -> Unanswered:
    error = Unanswered(f"the scan of {order.family!r} is incomplete: its process {what}")
    error.maybe_applied = False
    return error
