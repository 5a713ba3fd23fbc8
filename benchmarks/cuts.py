"""Workloads for `keep`: what a server grows to, and the pause that a cut makes."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from time import perf_counter, sleep, time

import psutil

from benchmarks.servers import SavedAccount
from benchmarks.timing import Trial, interleave, ratio_row, spell
from supervisor._core import records
from supervisor._store.armed_faults import skip_time
from supervisor.tree import Child, Supervisor, Tree

_KEEP = timedelta(hours=1)
_SPEC = Supervisor([Child(name, SavedAccount, keep=_KEEP) for name in ("a", "sender")])
_SLICES = 4  # In which the clock moves through one `keep`.


def cuts(folder: Path) -> str:
    """Rows for the table of targets."""
    return "\n".join([*_growth(folder / "growth"), _pause(folder / "pause")])


def _growth(folder: Path, each: int = 250) -> list[str]:
    """A quarter of `keep` has so many calls, and so many casts. All of it fills about 1 MiB."""
    with _SPEC.start(folder, testing=True) as tree:
        server, sender, log = tree.proxy("a"), tree.proxy("sender"), folder / "a.jsonl"
        found, sizes, amount = [], [], 10**400
        for number in range(1, 10 * _SLICES + 1):
            skip_time(tree.directory, _KEEP.total_seconds() / _SLICES)
            for _ in range(each):
                server.add(amount)
                sender.send("a", -amount)
            server.balance(2 * each * number)
            sizes.append(log.stat().st_size)
            if number in (_SLICES, 10 * _SLICES):
                memory = psutil.Process(tree.pid("a")).memory_info().rss
                found.append((max(sizes), memory, interleave({"": _restart(tree)}, 15)[""].median))
    names = "log at its longest", "memory", "restart"
    return [
        ratio_row(f"{name}, after ten times `keep`", "after one time", 2.5, after / before)
        for name, before, after in zip(names, *found, strict=True)
    ]


def _pause(folder: Path, size: int = 100_000_000) -> str:
    folder.mkdir()
    with open(folder / "a.jsonl", "wb") as log:
        log.write(records.encode_header(os.urandom(16).hex(), now := time()))
        seq = 0
        while log.tell() < size:
            seq += 1
            log.write(records.encode(seq, now, f"0123456789abcdef-{seq}", ["1"], f'"{seq:0200}"'))
        os.fsync(log.fileno())
    with _SPEC.start(folder, testing=True) as tree, ThreadPoolExecutor(1) as pool:
        (server := tree.proxy("a")).add(1)
        skip_time(tree.directory, 2 * _KEEP.total_seconds())
        cut, slowest, until = pool.submit(tree.compact), 0.0, float("inf")
        while (began := perf_counter()) < until:
            server.add(1)
            slowest = max(slowest, perf_counter() - began)
            if cut.done():  # The old file is freed just after.
                until = min(until, began + 1)
        cut.result()
        assert (folder / "a.jsonl").stat().st_size < size / 2
    with _SPEC.start(folder) as tree:  # A tree for testing restarts more slowly.
        restart = interleave({"": _restart(tree)}, 15)[""].median
    work = f"the slowest call during the cut of {size / 1e6:g} MB: {spell(slowest)}"
    return ratio_row(work, f"a restart: {spell(restart)}", 20, slowest / restart)


def _restart(tree: Tree) -> Trial:
    server = tree.proxy("a")

    def trial() -> float:
        server.balance()
        sleep(0.05)  # For the next spare process.
        victim, began = psutil.Process(tree.pid("a")), perf_counter()
        victim.kill()
        server.balance()
        return perf_counter() - began

    return trial
