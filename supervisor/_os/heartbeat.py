"""How a supervisor sees a child's progress at no cost to a call: two words of shared memory."""

import mmap
from itertools import compress, count

_PER_PAGE = 4096

IDLE = 0
POSTED = -1  # Set by the supervisor: something is at the door, so the child has work.


class Pulse:
    """`words[0]` is IDLE or changes with each step of work; `words[1]` counts calls answered."""

    __slots__ = ("_beats", "pid", "words")

    def __init__(self, words: memoryview) -> None:
        self.words = words
        self.pid = self._beats = 0

    def beat(self) -> None:
        self.words[0] = self._beats = self._beats + 1

    def rest(self) -> None:
        self.words[0] = IDLE


class Pulses:
    """Pulses on large shared pages: each mapping would make every fork slower."""

    def __init__(self) -> None:
        self._pages: list[tuple[memoryview, list[Pulse]]] = []
        self._free: list[Pulse] = []

    def take(self) -> Pulse:
        if not self._free:
            if not self._pages or len(self._pages[-1][1]) == _PER_PAGE:
                self._pages.append((memoryview(mmap.mmap(-1, 16 * _PER_PAGE)).cast("q"), []))
            page, pulses = self._pages[-1]
            pulses.append(Pulse(page[2 * len(pulses) :][:2]))
            self._free.append(pulses[-1])
        pulse = self._free.pop()
        pulse.words[0], pulse.words[1] = POSTED, 0
        return pulse

    def give_back(self, pulse: Pulse) -> None:
        pulse.rest()
        self._free.append(pulse)

    def busy(self) -> list[int]:
        """The PIDs that have work. It touches no object of the others, whose pages stay shared."""
        return [
            pulses[slot].pid
            for page, pulses in self._pages
            for slot in compress(count(), page[: 2 * len(pulses) : 2])
        ]
