"""Workloads for a deploy: the gate's time and memory, and the pause that callers see."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, sleep, time

import psutil

from benchmarks.servers import Account, SavedAccount
from benchmarks.timing import Timing, interleave, timed
from supervisor import logs
from supervisor._calling import gate
from supervisor._core import records
from supervisor._store.index import Entry, Index
from supervisor.tree import Child, Family, Supervisor, Tree

_FAMILY = Supervisor([Family("accounts", Account)])
_ROUNDS = 5


def gate_over_members(
    folder: Path, few: int = 10_000, many: int = 100_000
) -> tuple[dict[str, Timing], dict[int, int]]:
    """Also the peak memory of the gate's processes, by the number of members."""

    def read() -> None:
        for file in os.scandir(folder / str(many) / "accounts"):
            for _ in logs.Reader(file.path):
                pass

    def check(size: int) -> None:
        verdict = gate.check(_FAMILY.to_spec(), folder.absolute() / str(size))
        assert (verdict.logs, verdict.misfits) == (size, [])

    for size in few, many:
        write_members(folder / str(size), size)
    os.sync()
    whole = timed(partial(check, many))
    timings = interleave({"the gate, many members": whole, "reading their logs": timed(read)}, 2)
    peaks = {}
    for size in few, many:
        with ThreadPoolExecutor(1) as pool:
            running, peaks[size] = pool.submit(check, size), 0
            while not running.done():
                peaks[size] = max(peaks[size], _memory_of_descendants())
                sleep(0.02)
            running.result()
    return timings, peaks


def pauses(folder: Path, members: int = 100_000, length: int = 1_000_000) -> dict[str, Timing]:
    """The slowest call during a deploy, to the listed server and to a member listed after it."""
    cases = {
        "few members, a short log": (SavedAccount, 100, 10),
        "many members": (SavedAccount, members, 10),
        "a long log": (SavedAccount, 100, length),
        "a long log with no snapshot": (Account, 100, length),
    }
    found: dict[str, list[float]] = {}
    with ExitStack() as stack:
        trees = {}
        for name, (cls, size, count) in cases.items():
            write_members(directory := folder / name, size)
            _write_log(directory / "ledger.jsonl", count)
            _index_all(directory, size)
            spec = Supervisor([Child("ledger", cls), Family("accounts", Account)])
            trees[name] = stack.enter_context(spec.start(directory))
        os.sync()
        for _ in range(_ROUNDS):
            for name, tree in trees.items():
                for who, pause in _pauses_in_a_deploy(tree).items():
                    found.setdefault(f"{who}'s pause, {name}", []).append(pause)
    return {name: Timing(median(samples), max(samples)) for name, samples in found.items()}


def _pauses_in_a_deploy(tree: Tree) -> dict[str, float]:
    over = threading.Event()

    def slowest(path: str) -> float:
        call, worst = timed(tree.proxy(path).balance), 0.0
        while not over.wait(0.005):
            worst = max(worst, call())
        return max(worst, call())

    paths = {"the server": "ledger", "a member": "accounts/m0"}
    with ThreadPoolExecutor(len(paths)) as pool:
        callers = {who: pool.submit(slowest, path) for who, path in paths.items()}
        try:
            tree.restart()
        finally:
            over.set()
    _await_rest()
    return {who: caller.result() for who, caller in callers.items()}


def _await_rest() -> None:
    """A family reads its index after the deploy, which must not be charged to the next tree."""
    began = perf_counter()
    while perf_counter() - began < 30:
        children = psutil.Process().children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            if all(child.status() != psutil.STATUS_RUNNING for child in children):
                return
        sleep(0.05)


def write_members(directory: Path, size: int) -> None:
    (directory / "accounts").mkdir(parents=True)
    for number in range(size):
        _write_log(directory / "accounts" / f"m{number}.jsonl", 10, f"m{number}")


def _write_log(path: Path, length: int, member: str | None = None) -> None:
    with open(path, "wb") as log:
        log.write(records.encode_header(os.urandom(16).hex(), now := time(), member))
        for seq in range(1, length + 1):
            log.write(records.encode(seq, now, f"0123456789abcdef-{seq}", ["1"], str(seq)))


def _index_all(directory: Path, size: int) -> None:
    """As if each member had a timer. Only one entry is synced, as all would take minutes."""
    (index := Index.of_family(directory, "accounts")).begin_building()
    index.put(Entry("m0", time() + 86_400))
    entry = (first := Path(index.folder, "m0.due")).read_text()
    for number in range(1, size):
        first.with_stem(f"m{number}").write_text(entry.replace("m0", f"m{number}"))
    index.finish_building()


def _memory_of_descendants() -> int:
    total, own = 0, psutil.Process()
    for process in own.children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline() != own.cmdline():  # Until its `exec`, it shows our own memory.
                total += process.memory_full_info().pss
    return total
