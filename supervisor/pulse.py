"""How a supervisor sees a child's progress at no cost to a call: two words of shared memory."""

import mmap

_PAGE = 1 << 16
_SLOT = 16

IDLE = 0
POSTED = -1  # Set by the supervisor: something is at the door, so the child has work.


class Pulse:
    """`words[0]` is IDLE or changes with each step of work; `words[1]` counts calls answered."""

    __slots__ = ("_beats", "words")

    def __init__(self, words: memoryview) -> None:
        self.words = words
        self._beats = 0

    def beat(self) -> None:
        self.words[0] = self._beats = self._beats + 1

    def rest(self) -> None:
        self.words[0] = IDLE


class Pulses:
    """Hands out pulses from large shared pages, since each mapping makes every fork slower."""

    def __init__(self) -> None:
        self._page = memoryview(b"")
        self._free: list[Pulse] = []

    def take(self) -> Pulse:
        if not self._free:
            if not self._page:
                self._page = memoryview(mmap.mmap(-1, _PAGE))
            self._free.append(Pulse(self._page[:_SLOT].cast("q")))
            self._page = self._page[_SLOT:]
        pulse = self._free.pop()
        pulse.words[0], pulse.words[1] = POSTED, 0
        return pulse

    def give_back(self, pulse: Pulse) -> None:
        self._free.append(pulse)
