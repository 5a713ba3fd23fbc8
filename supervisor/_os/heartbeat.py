"""How a supervisor sees a child's progress at no cost to a call: words of shared memory."""

import mmap
from itertools import compress, count
from struct import Struct

_PER_PAGE = 2048
_STEP, _ANSWERED, _PROGRESS, _STACK_FD, _TASK = range(5)
_METHOD, _WORDS = _TASK + 4, 16
_TEXT = Struct(f"{8 * (_METHOD - _TASK)}s")
_METHOD_TEXT = Struct(f"{8 * (_WORDS - _METHOD)}s")

IDLE = 0
_EXPECTED = -1  # Set by the supervisor: it has sent something, so the child has work.
SNAPSHOT = "snapshot-"  # Begins the task of a server that is saving one.

_beats = count(1)


class Heartbeat:
    __slots__ = ("_method", "_words", "pid")

    def __init__(self, words: memoryview) -> None:
        self._words = words
        self._method = ""  # In the child: what it has last written.
        self.pid = 0

    @property
    def is_idle(self) -> bool:
        return self._words[_STEP] == IDLE

    @property
    def has_answered(self) -> bool:
        return bool(self._words[_ANSWERED])

    @property
    def task(self) -> str:
        """What the child last began: a call's id, as a rule."""
        return self._text(_TASK, _METHOD)

    @property
    def method(self) -> str:
        """That of the call which the child last began."""
        return self._text(_METHOD, _WORDS)

    @property
    def step(self) -> int:
        """It stands while a method runs, whatever progress that shows. Only a child's is over 0."""
        return self._words[_STEP]

    @property
    def stack_fd(self) -> int:
        """The child's descriptor from `stacks.offer`, or 0."""
        return self._words[_STACK_FD]

    def reading(self) -> bytes:
        """Changes with any progress."""
        return bytes(self._words)

    def beat(self) -> None:
        self._words[_STEP] = next(_beats)

    def begin(self, task: str) -> None:
        self._words[_STEP] = next(_beats)
        _TEXT.pack_into(self._words, 8 * _TASK, task.encode())

    def note_method(self, method: str) -> None:
        if method != self._method:
            self._method = method
            _METHOD_TEXT.pack_into(self._words, 8 * _METHOD, method.encode("utf-8", "replace"))

    def note_stack_fd(self, fd: int) -> None:
        self._words[_STACK_FD] = fd

    def progress(self) -> None:
        """Unlike `beat`, this leaves an idle child idle, so any thread may call it."""
        self._words[_PROGRESS] += 1

    def rest(self) -> None:
        self._words[_STEP] = IDLE

    def expect_work(self) -> None:
        self._words[_STEP] = _EXPECTED

    def note_answer(self) -> None:
        self._words[_ANSWERED] = 1

    def reset(self) -> None:
        self._words[_STEP], self._words[_ANSWERED], self._words[_STACK_FD] = IDLE, 0, 0
        _TEXT.pack_into(self._words, 8 * _TASK, b"")
        _METHOD_TEXT.pack_into(self._words, 8 * _METHOD, b"")

    def _text(self, start: int, end: int) -> str:
        return bytes(self._words[start:end]).rstrip(b"\0").decode(errors="replace")


class Heartbeats:
    """Heartbeats on large shared pages: each mapping would make every fork slower."""

    def __init__(self) -> None:
        self._pages: list[tuple[memoryview, list[Heartbeat]]] = []
        self._free: list[Heartbeat] = []

    def take(self) -> Heartbeat:
        if not self._free:
            size = _WORDS
            if not self._pages or len(self._pages[-1][1]) == _PER_PAGE:
                self._pages.append((memoryview(mmap.mmap(-1, 8 * size * _PER_PAGE)).cast("q"), []))
            page, taken = self._pages[-1]
            taken.append(Heartbeat(page[size * len(taken) :][:size]))
            self._free.append(taken[-1])
        heartbeat = self._free.pop()
        heartbeat.reset()
        return heartbeat

    def give_back(self, heartbeat: Heartbeat) -> None:
        heartbeat.rest()
        self._free.append(heartbeat)

    def busy(self) -> list[int]:
        """The PIDs that have work. It touches no object of the others, whose pages stay shared."""
        return [
            taken[slot].pid
            for page, taken in self._pages
            for slot in compress(count(), page[_STEP : _WORDS * len(taken) : _WORDS])
        ]
