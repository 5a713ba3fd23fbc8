"""Forking a child: what it inherits, and its first and last moments."""

import gc
import multiprocessing
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.context import ForkProcess
from typing import Any

from supervisor._core import codec
from supervisor._core.messages import Assignment, Exit
from supervisor._os import channel, pages, system
from supervisor._os.channel import Channel
from supervisor._os.heartbeat import Heartbeat, Heartbeats
from supervisor._os.mailbox import LOST
from supervisor._os.pages import Pages
from supervisor._store.log import LogUnsafe
from supervisor._supervising import loop
from supervisor._supervising.process import Process
from supervisor.errors import SupervisorError

Main = Callable[[Assignment, Channel, Heartbeat], None]

_OPENED_BY_START = 4  # The two pipes of a `multiprocessing` process.


class _Fork(ForkProcess):
    """All are equal, so that the set of children which `multiprocessing` keeps holds just one.

    Each `start` polls that whole set. Among a thousand children that takes milliseconds, and
    dirties megabytes that the supervisor would otherwise share with them.
    """

    _start_method = None  # type: ignore[assignment]  # Or "fork" is forced on the child's own code.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fork)

    def __hash__(self) -> int:
        return 0


class Forker:
    """Makes processes that `prepare`, wait for an `Assignment`, and then pass it to `main`."""

    def __init__(self, prepare: Callable[[], None], main: Main, inherited: set[int]) -> None:
        """`inherited` are the only descriptors of the supervisor that a child keeps."""
        self._prepare, self._main, self._inherited = prepare, main, inherited
        self.heartbeats = Heartbeats()

    def fork(self, warm: Pages = ()) -> Process:
        """Both sides fault the `warm` pages in at once, and not when they are in a hurry."""
        ours, theirs = channel.pair()
        death_pipe, its_end = socket.socketpair()
        heartbeat = self.heartbeats.take()
        end = system.descriptors_end() + _OPENED_BY_START
        fork = _Fork(target=self._run, args=(theirs, heartbeat, its_end, death_pipe, end, warm))
        stdin, sys.stdin = sys.stdin, None  # It is /dev/null, which need not be opened again.
        gc.freeze()  # Or the child's first full collection would copy every page.
        try:
            fork.start()
        except OSError as error:
            _close_leaked_pipes(error)
            self.heartbeats.give_back(heartbeat)
            death_pipe.close()
            ours.close()
            raise
        finally:
            gc.unfreeze()
            sys.stdin = stdin
            theirs.close()
            its_end.close()
        life_signs = death_pipe.detach(), _take_over_pipes(fork)
        process = Process(fork, ours, life_signs, heartbeat, self.heartbeats)
        pages.prefault(warm)  # Last, as the child needs its process group at once.
        return process

    def _run(
        self,
        channel: Channel,
        heartbeat: Heartbeat,
        own: socket.socket,
        parents: socket.socket,
        end: int,
        warm: Pages,
    ) -> None:
        """The child's side."""
        code = 1
        try:
            sys.stdin = sys.__stdin__
            loop.leave_behind()
            os.setpgid(0, 0)
            system.tie_to_parent(own.fileno(), parents.fileno())
            # A copy of a sibling's pipe would keep its peer from ever seeing it close.
            keep = {channel.fd, own.fileno(), *self._inherited}
            if parent := multiprocessing.parent_process():
                keep.add(parent.sentinel)
            system.close_all_but(keep, end)
            self._prepare()
            pages.prefault(warm)
            assignment: Assignment = codec.loads(channel.await_first_message())
            multiprocessing.current_process().name = assignment.path
            self._main(assignment, channel, heartbeat)
            code = 0
        except SystemExit as exit:
            code = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
            if code:
                _report_crash(channel, exit)
        except BaseException as error:
            _report_crash(channel, error)
        finally:
            with suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(code)  # After a crash, a normal exit would wait for the child's threads.


def _take_over_pipes(fork: Any) -> int:
    """The descriptor by which the child's `parent_process()` sees that its parent lives.

    `multiprocessing` keeps a finalizer for it, and each new fork frees those of all its siblings.
    That would copy a megabyte of pages for every thousand of them.
    """
    finalizer = fork._popen.finalizer
    sentinel, parents_end = finalizer._args
    finalizer.cancel()
    os.close(sentinel)  # A supervisor learns of an exit by SIGCHLD.
    return int(parents_end)


def _close_leaked_pipes(error: OSError) -> None:
    """`multiprocessing` opens two before it forks, and leaves them open if it gets no further."""
    trace = error.__traceback__
    while trace and (trace := trace.tb_next):
        for name in "parent_r", "child_w", "child_r", "parent_w":
            with suppress(KeyError, OSError):
                os.close(trace.tb_frame.f_locals[name])


def _report_crash(channel: Channel, error: BaseException) -> None:
    if isinstance(error, SupervisorError | LogUnsafe):
        reason = str(error)
    else:
        reason = codec.describe_in_full(error)
    # Only a class of the package's own: the supervisor must import nothing of the user's.
    own = type(error) if isinstance(error, SupervisorError) else None
    own = own if own and own.__module__ == SupervisorError.__module__ else None
    with suppress(*LOST):
        channel.send(codec.dumps(Exit(reason, error=own)))
