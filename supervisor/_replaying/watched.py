"""A fork that runs users' code and streams what it finds, while its parent watches it."""

import mmap
import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from supervisor._core import codec
from supervisor._core.policy import TICK
from supervisor._os import channel, system
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall

_BEATS, _PLACE, _IS_DONE = range(3)


class Died(Exception):
    """The fork ended before its work did, or had to be killed."""

    def __init__(self, how: str, *, hung: bool = False, traceback: str = "") -> None:
        super().__init__(how)
        self.hung, self.traceback = hung, traceback


class Watched:
    """Its progress is in shared memory, which costs no system call and outlasts its death."""

    def __init__(self) -> None:
        self._words = memoryview(mmap.mmap(-1, 24)).cast("q")
        self._ours, self._theirs = channel.pair()

    @property
    def place(self) -> int:
        """A number that the fork sets, to say where it is in its work."""
        return self._words[_PLACE]

    @place.setter
    def place(self, number: int) -> None:
        self._words[_PLACE] = number
        self._words[_BEATS] += 1

    def beat(self) -> None:
        self._words[_BEATS] += 1

    def send(self, news: object) -> None:
        """In the fork."""
        self._theirs.send_whole(codec.dumps(news))

    def run(
        self, work: Callable[[], object], limit: float, waiting: Callable[[], object]
    ) -> Generator[Any, None, None]:
        """All that `work` sends. It may stand still for `limit`; `waiting` is called meanwhile."""
        own_end, parents_end = os.pipe()
        if (pid := os.fork()) == 0:
            self._live(work, own_end, parents_end)
        os.close(own_end)
        self._theirs.close()
        try:
            yield from self._follow(pid, limit, waiting)
        finally:
            system.kill(pid, group=True)
            system.kill(pid)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            os.close(parents_end)
            self._ours.close()
        if not self._words[_IS_DONE]:
            how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
            raise Died(f"it {how}")

    def _live(self, work: Callable[[], object], own_end: int, parents_end: int) -> NoReturn:
        try:
            os.setpgid(0, 0)  # So that code which signals its group ends only this fork.
            system.tie_to_parent(own_end, parents_end)
            os.close(parents_end)
            self._ours.close()
            work()
            self._words[_IS_DONE] = True
        except BaseException as error:
            self.send(Died(codec.describe(error), traceback=codec.format_traceback(error)))
        finally:
            with suppress(BaseException):
                sys.stdout.flush()
            os._exit(0)

    def _follow(self, pid: int, limit: float, waiting: Callable[[], object]) -> Iterator[Any]:
        seen, silence, next_look, has_ended = 0, Stall(pid), Deadline(TICK), False
        while True:
            try:
                message = self._ours.wait(0 if has_ended else TICK)
            except LOST:
                return
            if message is not None:
                if isinstance(news := codec.loads(message), Died):
                    raise news
                yield news
            elif has_ended:
                return
            if next_look.passed():
                # A fork of its own may keep its end of the channel open.
                next_look, has_ended = Deadline(TICK), system.has_ended(pid)
                waiting()
                if self._words[_BEATS] != seen or message is not None:
                    seen, silence = self._words[_BEATS], Stall(pid)
                elif silence.look().seconds >= limit:
                    raise Died(f"it made no progress for {limit:g} s", hung=True)
