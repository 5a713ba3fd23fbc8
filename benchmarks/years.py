"""Workloads for data that has grown for years: casts that are forgotten, and a scan."""

import os
from pathlib import Path
from time import perf_counter, sleep, time

import psutil

from benchmarks.deploys import write_members
from benchmarks.servers import Account, SavedAccount
from benchmarks.timing import ratio_row, spell
from supervisor._core import records
from supervisor._serving.forgetting import MANY
from supervisor.tree import Child, Family, Supervisor

_LIVE = 1000  # Casts that are really sent. Those before them are written straight to the log.
_WOKEN = 500


def forgetting(folder: Path, many: int = 1_000_000) -> str:
    """Rows for the table of targets."""
    few, more = (_after_casts(folder / str(count), count) for count in (_LIVE, many))
    return "\n".join(
        ratio_row(
            f"a counter's {what} after {many:,} casts: {b / 1024:,.0f} KiB", "1,000", 1.5, b / a
        )
        for what, a, b in zip(("memory", "snapshot"), few, more, strict=True)
    )


def scan(folder: Path, many: int = 100_000) -> str:
    """Likewise. The time to wake all members is scaled from a sample."""
    write_members(folder, many)
    os.sync()
    for log in os.scandir(folder / "accounts"):
        os.utime(log, (time() - 3600,) * 2)  # Or each would be synced, as one just written is.
    with Supervisor([Family("accounts", Account)]).start(folder) as tree:
        own = set(psutil.Process().children())
        began, sizes = perf_counter(), []
        for number, _ in enumerate(tree.scan("accounts", "balance")):
            if number in (many // 10, many * 9 // 10):
                (scanner,) = set(psutil.Process().children()) - own
                sizes.append(scanner.memory_info().rss)
        took, began = perf_counter() - began, perf_counter()
        for number in range(sample := min(many, _WOKEN)):
            tree.proxy(f"accounts/m{number}").balance()
        waking = (perf_counter() - began) * many / sample
    speed = ratio_row(
        f"a scan of {many:,} members: {spell(took)}", "waking them", 0.1, took / waking
    )
    memory = f"its memory near the end: {sizes[1] / 2**20:.0f} MiB"
    return f"{speed}\n{ratio_row(memory, 'after a tenth', 1.2, sizes[1] / sizes[0])}"


def _after_casts(directory: Path, count: int) -> tuple[int, int]:
    """The counter's resident memory, and its snapshot's size."""
    directory.mkdir()
    _write_deliveries(directory / "counter.jsonl", count - _LIVE)
    spec = Supervisor([Child("counter", SavedAccount), Child("payer", SavedAccount)])
    with spec.start(directory) as tree:
        payer = tree.proxy("payer")
        for _ in range(_LIVE):
            payer.send("counter", 1)
        tree.proxy("counter").balance(count)
        sleep(1)  # The last ids are forgotten in a pause.
        memory = psutil.Process(tree.pid("counter")).memory_info().rss
        return memory, (directory / "counter.snapshot").stat().st_size


def _write_deliveries(path: Path, count: int) -> None:
    now, seq = time() - 86_400, 0
    with open(path, "wb") as log:
        log.write(records.upgrade_header(records.encode_header(os.urandom(16).hex(), now)))
        for first in range(0, count, MANY):
            ids = [f"{number:020x}-1" for number in range(first, min(first + MANY, count))]
            for cast_id in ids:
                more = f',"key":["{cast_id}"],"from":["payer",{now:.6f}]'
                log.write(records.encode(seq := seq + 1, now, cast_id, ["1"], "null", more))
            more = f',"forgotten":{records.to_json(ids)}'
            log.write(records.encode(seq := seq + 1, now, "", [], "null", more))
