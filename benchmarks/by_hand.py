"""The baseline: a forked child that answers over a Pipe, and syncs a line for each write."""

import multiprocessing
import os
import sys
from multiprocessing.connection import Connection


class Ledger:
    """The work that the baseline, the manager and the actor all do."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._total = 0

    def total(self) -> int:
        return self._total

    def register(self, points: int) -> int:
        os.write(self._fd, b'{"points":%d}\n' % points)
        os.fdatasync(self._fd)
        self._total += points
        return points


def _serve(pipe: "Connection[object, tuple[str, tuple[int, ...]]]", path: str) -> None:
    ledger = Ledger(path)
    while True:
        method, args = pipe.recv()
        pipe.send(getattr(ledger, method)(*args))


class ByHand:
    def __init__(self, path: str) -> None:
        self._path = path
        self.start()

    def start(self) -> None:
        self._pipe, far = multiprocessing.Pipe()
        fork = multiprocessing.get_context("fork")
        self._child = fork.Process(target=_serve, args=(far, self._path), daemon=True)
        self._child.start()
        far.close()

    def kill(self) -> None:
        self._child.kill()
        self._child.join()

    def total(self) -> object:
        self._pipe.send(("total", ()))
        return self._pipe.recv()

    def register(self, points: int) -> object:
        self._pipe.send(("register", (points,)))
        return self._pipe.recv()


if __name__ == "__main__":
    print(ByHand(sys.argv[1]).total(), flush=True)
