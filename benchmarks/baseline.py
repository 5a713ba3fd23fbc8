"""Times the work by hand in a process that has imported no more than `scorecards`.

A fork costs more the more its parent holds, and the benchmark's own process holds every peer.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

from benchmarks.by_hand import ByHand


class Baseline(subprocess.Popen[str]):
    def __init__(self, folder: Path, imports: str = "from scorecards import Scorekeeper") -> None:
        script = f"import sys; from {__name__} import main\n{imports}\nmain(sys.argv[1])"
        command = [sys.executable, "-c", script, f"{folder}/by_hand"]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def trial(self, work: str, each: int = 1) -> Callable[[], float]:
        """The process does a whole turn of `each` at once, with nothing between them."""

        def samples() -> Iterator[float]:
            assert self.stdout is not None
            while True:
                print(work, each, file=self.stdin, flush=True)
                yield from map(float, self.stdout.readline().split())

        return samples().__next__


def main(path: str) -> None:
    by_hand = ByHand(path)

    def kill() -> None:
        by_hand.kill()
        by_hand.start()
        by_hand.total()

    works: dict[str, Callable[[], object]] = {
        "read": by_hand.total,
        "write": lambda: by_hand.register(250),
        "kill": kill,
    }
    for name, each in map(str.split, sys.stdin):
        work, seconds = works[name], []
        for _ in range(int(each)):
            began = perf_counter()
            work()
            seconds.append(perf_counter() - began)
        print(*seconds, flush=True)
