"""In a server that has `keep`: when to cut its log, and the short steps of a cut."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from math import inf
from pathlib import Path

from supervisor._core import codec
from supervisor._core.ages import Horizon
from supervisor._os import clock
from supervisor._serving import folding
from supervisor._serving.background import Background
from supervisor._serving.folding import Folded, Order
from supervisor._serving.journal import Journal
from supervisor._serving.replay import Replayer
from supervisor._store import cutting, locks, operator_log, paths

_LEAST = 1 << 20  # Bytes. No shorter log is cut unasked.
_LOOK = 0.005  # Seconds between two looks at a cut that is under way.
_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 3600.0  # After a failure.


class Cutter:
    def __init__(
        self,
        keep: float,
        limit: float,
        journal: Journal,
        replayer: Replayer,
        directory: Path,
        progress: Callable[[], None],
    ) -> None:
        self._journal, self._log, self._replayer = journal, journal.log, replayer
        self._limit, self._directory, self._progress = limit, directory, progress
        self._horizon = Horizon(keep, clock.now(), _steady())
        self._fork: Background | None = None
        self._ending: list[Background] = []
        self._folded: Folded | None = None  # It waits for its turn to replace the log.
        self._base_size: int | None = None
        self._next_look, self._pause = -inf, _FIRST_PAUSE
        self._asked = self._began = -inf  # By the monotonic clock.
        self._must_halve = True
        self._answered, self._problem = -inf, ""  # The last cut that did all it could.
        cutting.remove(self._log.path, "cut")

    def ask(self, since: float) -> str | None:
        """None until a cut that began after then has ended. Then why it failed, or else ""."""
        if self._answered >= since:
            return self._problem
        self._asked = max(self._asked, min(since, clock.monotonic()))
        return None

    def turn(self) -> float | None:
        """Call it when all records are on disk. Returns the seconds until the next turn."""
        if self._ending:
            self._ending = [fork for fork in self._ending if not fork.has_ended()]
        is_asked, is_long = self._asked > self._answered, self._log.cursor.size > _LEAST
        try:
            if self._fork:
                self._go_on(self._fork)
            elif is_asked or (is_long and self._would_halve()):
                self._begin(must_halve=not is_asked)
        except (OSError, ValueError) as error:
            self._end(codec.describe(error))
        if self._fork or self._ending or self._asked > self._answered:
            return _LOOK
        return clock.look_every if is_long else None

    def stop(self) -> None:
        if fork := self._fork:
            self._fork = self._folded = None
            fork.end()
            self._ending.append(fork)
            cutting.remove(self._log.path, "cut")

    def _would_halve(self) -> bool:
        """By one record's age. The next base is taken to be as long as the last."""
        if (steady := _steady()) < self._next_look:
            return False
        self._next_look, reader = steady + clock.look_every / 10, self._log.reader
        if self._base_size is None:
            self._base_size = cutting.base_size(reader)
        time = cutting.time_at(reader, self._log.cursor.size // 2 + self._base_size)
        return time is not None and time < self._horizon.at(clock.now(), steady)

    def _begin(self, must_halve: bool) -> None:
        log, self._began = self._log, clock.monotonic()
        self._must_halve = must_halve
        if not log.is_made:
            return self._end("")
        if os.path.islink(log.path):
            return self._end("the log is a symbolic link; link its folder instead")
        if log.cursor.torn or log.cursor.unterminated or not log.has_room(0):
            return self._end("the disk is full")
        horizon = self._horizon.at(clock.now(), _steady())
        order = Order(log.cursor.copy(), horizon, self._began, must_halve)
        cutting.remove(log.path, "cut")
        self._fork = Background(
            log.path,
            lambda reader, progress: folding.fold(reader, self._replayer, order, progress),
            self._limit,
        )

    def _go_on(self, fork: Background) -> None:
        self._progress()  # A member is not idle, and must not be put to sleep.
        result = self._folded or fork.result()
        if isinstance(result, str):
            self._end(result)
        elif result is not None and result.new is None:
            self._base_size = result.base_size or self._base_size
            self._end("", is_in_vain=True)
        elif result is not None:
            self._folded = result
            if self._swap(result):
                self._end("")

    def _swap(self, folded: Folded) -> bool:
        """Not during a backup, a repair or a move. It does not wait: they may be waiting for it."""
        assert folded.new is not None
        (log := self._log).check_path()
        with ExitStack() as held:
            wanted = (paths.run_folder(self._directory), False), (os.path.dirname(log.path), True)
            if not all(held.enter_context(locks.try_folder(*lock)) for lock in wanted):
                return False
            self._journal.pending_file.settle()
            cutting.remove(log.path, "snapshot")  # It will not match, and may name the erased.
            log.replace_by(folded.new)
        last_cut = log.reader.header.first_seq
        folding.drop_keys(self._journal.bookkeeping, last_cut, folded.letters_keys, folded.erased)
        self._base_size = folded.base_size
        self._replayer.snapshots.start_over()
        return True

    def _end(self, problem: str, is_in_vain: bool = False) -> None:
        self.stop()
        if problem or not self._must_halve:
            self._answered, self._problem = self._began, problem
        if problem:
            operator_log.note(f"nothing was cut from {self._log.path}: {problem}")
            cutting.mark_failure(self._log.path, problem, bool(self._journal.index_entry))
        else:
            cutting.remove(self._log.path, "uncut")
        if problem or (is_in_vain and self._must_halve):
            self._next_look = _steady() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        else:
            self._pause = _FIRST_PAUSE


def _steady() -> float:
    """A clock that nobody sets, but that a test's skips move."""
    return clock.monotonic() + clock.skipped()
