"""Forking a child: what it inherits, and its first and last moments."""

import gc
import multiprocessing
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import popen_fork
from multiprocessing.context import ForkProcess
from typing import Any

from supervisor._core import codec
from supervisor._core.messages import Assignment, Exit
from supervisor._os import channel, pages, stacks, system
from supervisor._os.channel import Channel
from supervisor._os.heartbeat import Heartbeat, Heartbeats
from supervisor._os.mailbox import LOST
from supervisor._os.pages import Pages
from supervisor._store.log import LogUnsafe
from supervisor._supervising import loop
from supervisor._supervising.process import Process
from supervisor.errors import SupervisorError

Main = Callable[[Assignment, Channel, Heartbeat], None]


class _Launcher(popen_fork.Popen):
    """`multiprocessing`'s way to fork, with the death pipe in place of two pipes of its own.

    It would leak those whenever a fork fails. It would also keep a finalizer for them, which each
    later child frees, and that copies a megabyte of pages for every thousand siblings.
    """

    def _launch(self, fork: Any) -> None:
        self.sentinel, childs_end = fork.death_pipe
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os._exit(fork._bootstrap(parent_sentinel=childs_end))
            finally:
                os._exit(1)


class _Fork(ForkProcess):
    """All are equal, so that the set of children which `multiprocessing` keeps holds just one.

    Each `start` polls that whole set. Among a thousand children that takes milliseconds, and
    dirties megabytes that the supervisor would otherwise share with them.
    """

    _start_method = None  # type: ignore[assignment]  # Or "fork" is forced on the child's own code.

    _Popen = _Launcher

    def __init__(self, target: Callable[[], object], death_pipe: tuple[int, int]) -> None:
        """By the two ends of `death_pipe`, parent and child each see that the other lives."""
        super().__init__(target=target)
        self.death_pipe = death_pipe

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
        """Both sides copy the `warm` pages now, so that a restart does not wait for that."""
        ours, theirs = channel.pair()
        death_pipe, its_end = socket.socketpair()
        heartbeat = self.heartbeats.take()
        ends, end = (death_pipe.fileno(), its_end.fileno()), system.descriptors_end()
        fork = _Fork(lambda: self._run(theirs, heartbeat, its_end, death_pipe, end, warm), ends)
        stdin, sys.stdin = sys.stdin, None  # Or `multiprocessing` opens /dev/null again.
        gc.freeze()  # Or the child's first full collection would copy every page.
        try:
            fork.start()
        except OSError:
            self.heartbeats.give_back(heartbeat)
            death_pipe.close()
            ours.close()
            raise
        finally:
            gc.unfreeze()
            sys.stdin = stdin
            theirs.close()
            its_end.close()
        process = Process(fork, ours, death_pipe.detach(), heartbeat, self.heartbeats)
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
            system.close_all_but({channel.fd, own.fileno(), *self._inherited}, end)
            heartbeat.note_stack_fd(stacks.offer())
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
