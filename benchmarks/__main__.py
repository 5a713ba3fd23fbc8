"""Runs every workload, prints the tables of docs/performance.md and draws its plot."""

import compileall
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from benchmarks import cuts, deploys, services, web, workloads, years
from benchmarks.coach import coach
from benchmarks.timing import Timing, one_core, ratio_row

T = TypeVar("T")

TARGETS: list[tuple[str, str, float | None]] = [
    ("a counter's increment", "write, by hand", 1.2),
    ("write, scorecards", "write, by hand", 1.35),
    ("a move at a table of four", "four cards in turn", 6),
    ("a move at a table of four", "write, scorecards", 6),
    ("read, scorecards", "read, by hand", 0.85),
    ("kill, after 10 events", "kill, by hand", 1.0),
    ("a transfer by two inner calls", "a counter's increment", 5.5),
    ("kill, after 10 events", "kill, by hand, no imports", None),
    ("kill, among 1,000 live cards", "kill, alone", 1.5),
    ("kill, after 30,000 events", "kill, after 10 events", 2),
    ("new interpreter, scorecards", "new interpreter, by hand", 4),
    ("open and score, 100,000 stored", "open and score, 1,000 stored", 2),
    ("`scorecards register`, 100,000 stored", "`scorecards register`, 1,000 stored", 2),
    ("increment, supervisor", "increment, eventsourcing", 0.6),
    ("increment, supervisor", "increment, DBOS", 1 / 50),
    ("increment, supervisor", "increment, DBOS, empty steps", None),
    ("transfer, supervisor", "transfer, DBOS", 1 / 15),
    ("transfer, supervisor", "transfer, DBOS, empty steps", None),
    ("three steps, supervisor", "three steps, DBOS, empty steps", 1 / 4),
    ("a key among 100,000", "no key", 2),
    ("10,000 casts", "10,000 writes", 2.5),
    ("await, acall", "await, to_thread", 0.8),
    ("open, 100,000 members", "open, 1,000 members", 2),
    ("health, 100,000 members", "health, 1,000 members", 2),
    ("the gate, many members", "reading their logs", 4),
    ("a member's pause, many members", "a member's pause, few members, a short log", 1.5),
    ("a member's pause, a long log", "a member's pause, few members, a short log", 1.5),
    ("the server's pause, a long log", "the server's pause, few members, a short log", 1.5),
    # On one core, the member shares it with the replay.
    ("a member's pause, a long log with no snapshot", "a member's pause, a long log", 2),
    ("a tap, on 20 phones", "a bare `table.register`", 10),
]
MIB_A_CARD = 3.5
GATE_GROWTH = 1.2  # Of its peak memory, with ten times the members.
SERVICES = ["peers", "keys", "casts", "awaited", "members"]
CARDS = ["kills", "calls", "cold_start", "crowd", "archive", "throughput"]
YEARS = ["forgetting", "scan"]
PARTS = [*CARDS, *SERVICES, "deploys", "cuts", *YEARS, "web", "coach"]


def in_new_folder(workload: Callable[..., T], *args: object) -> T:
    print(f"measuring {workload.__name__}", *args, file=sys.stderr)
    # Beside the checkout, since /tmp may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        return workload(Path(folder), *args)


def plot(timings: dict[str, Timing]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 2.4), layout="constrained")
    panels = [
        ("read", "A read", 1e6),
        ("write", "A synced write", 1e6),
        ("kill", "SIGKILL to answer", 1e3),
    ]
    for place, (kind, title, scale) in enumerate(panels, 1):
        bars = {
            n.partition(", ")[2]: t.median * scale for n, t in timings.items() if n.startswith(kind)
        }
        bars.pop("alone", None)
        colours = [
            "#999999" if n.startswith(("by", "managers", "Pykka")) else "#0072b2" for n in bars
        ]
        axes = figure.add_subplot(1, 3, place)
        axes.bar_label(
            axes.barh(list(bars), list(bars.values()), color=colours), fmt="%.3g", padding=3
        )
        axes.set_title(f"{title}, median {'µs' if scale == 1e6 else 'ms'}", fontsize=10)
        axes.invert_yaxis()
        axes.margins(x=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig("docs/performance.png", dpi=110)


def main(parts: list[str]) -> None:
    timings: dict[str, Timing] = {}
    memory = peaks = None
    for package in "supervisor", "scorecards":  # As pip does when it installs them.
        compileall.compile_dir(package, quiet=1)
    with one_core():
        for part in parts:
            if part == "crowd":
                found, memory = in_new_folder(workloads.crowd)
                timings |= found
            elif part == "deploys":
                found, peaks = in_new_folder(deploys.gate_over_members)
                timings |= found | in_new_folder(deploys.pauses)
            elif part == "web":
                timings |= in_new_folder(web.taps)
            elif part not in ("cuts", *YEARS, "throughput", "coach"):
                timings |= in_new_folder(getattr(services if part in SERVICES else workloads, part))
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    print("\n| Work | Against | Target | Measured |\n|---|---|--:|--:|")
    for ours, theirs, target in TARGETS:
        if ours in timings:
            ratio = timings[ours].median / timings[theirs].median
            wanted, missed = (f"{target:.3g}×", ratio > target) if target else ("", False)
            print(f"| {ours} | {theirs} | {wanted} | {ratio:.3g}×{' (missed)' * missed} |")
    if memory:
        used = f"{memory / 2**20:.2f} MiB{' (missed)' * (memory / 2**20 > MIB_A_CARD)}"
        print(f"| memory (PSS) a card, among 1,000 | | {MIB_A_CARD} MiB | {used} |")
    if peaks:
        (few, less), (many, more) = peaks.items()
        work = f"the gate's peak memory, {many:,} members: {more / 2**20:.0f} MiB"
        print(ratio_row(work, f"{few:,} members", GATE_GROWTH, more / less))
    if "cuts" in parts:
        print(in_new_folder(cuts.cuts))
    for part in (part for part in parts if part in YEARS):
        with one_core():
            print(in_new_folder(getattr(years, part)))
    print("\n| Work | Median | p99 |\n|---|--:|--:|")
    for name, timing in timings.items():
        print(f"| {name} | {timing} |")
    if "throughput" in parts:
        print("\n| Callers | Writes a second, one card | A card each |\n|--:|--:|--:|")
        for callers in 1, 8, 64:
            rates = [in_new_folder(workloads.throughput, callers, cards) for cards in (1, callers)]
            print(f"| {callers} | {rates[0]:,.0f} | {rates[1]:,.0f} |")
    if "web" in parts:
        print(f"\n{in_new_folder(web.page)}")
    if "coach" in parts:
        with one_core():
            print(f"\n{in_new_folder(coach)}")
    if parts == PARTS:
        plot(timings)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"unknown part {unknown.pop()!r}; there are {', '.join(PARTS)}")
    main(sys.argv[1:] or PARTS)
