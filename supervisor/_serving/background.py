"""A fork of a server, which does long work on the log while the server goes on with its calls."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from supervisor._core import codec
from supervisor._core.policy import TICK
from supervisor._os import channel, forks, system
from supervisor._os.heartbeat import Heartbeats
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall
from supervisor._store.reader import LogReader, reading

Work = Callable[[LogReader, Callable[[], None]], object]  # It is given a way to show progress.


class Background:
    """It is in the server's process group, and so dies with it."""

    def __init__(self, log: str, work: Work, limit: float) -> None:
        """The work may stand still for `limit`."""
        self._heartbeat, self._limit = Heartbeats().take(), limit
        self._ours, theirs = channel.pair()
        try:
            sys.stdout.flush()  # Or the fork would print it again.
            if (pid := os.fork()) == 0:
                self._live(log, work, theirs)
        finally:
            theirs.close()
        forks.without_forks(lambda: forks.close_in_forks(self._ours))
        self._pid, self._seen, self._silence = pid, b"", Stall(pid)

    def result(self) -> Any:
        """What the work returned, or as text why it failed. None until then."""
        try:
            if (message := self._ours.wait(0)) is not None:
                return codec.loads(message)
        except LOST:
            return "its process died"
        if (reading := self._heartbeat.reading()) != self._seen:
            self._seen, self._silence = reading, Stall(self._pid)
        elif self._silence.look().seconds >= self._limit:
            return f"it made no progress for {self._limit:g} s"
        return None

    def end(self) -> None:
        """It has held the log open until now, so that the freeing of a long file falls to it."""
        if not self.has_ended():
            system.kill(self._pid)
        self._ours.close()

    def has_ended(self) -> bool:
        with suppress(ChildProcessError):  # The server's own code may have waited for it.
            if self._pid and not os.waitpid(self._pid, os.WNOHANG)[0]:
                return False
        self._pid = 0
        return True

    def _live(self, log: str, work: Work, server: channel.Channel) -> NoReturn:
        def tell(result: object) -> None:
            server.send_whole(codec.dumps(result))
            while True:  # Until it is killed, or the server is gone.
                server.wait(TICK)

        try:
            self._ours.close()
            with reading(log) as reader:
                tell(work(reader, self._heartbeat.progress))
        except BaseException as error:
            tell(codec.describe(error))
        finally:
            os._exit(0)
