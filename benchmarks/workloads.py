"""Each workload takes an empty folder, and returns its timings by name."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import cycle
from multiprocessing.managers import BaseManager
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.baseline import Baseline
from benchmarks.by_hand import Ledger
from benchmarks.services import ACCOUNTS
from benchmarks.timing import Timing, Trial, interleave, timed
from scorecards import Card, Scorekeeper
from scorecards.games import GAMES
from scorecards.store.catalog import Catalog
from supervisor import logs
from supervisor._core import records


def calls(folder: Path) -> dict[str, Timing]:
    import pykka

    class Actor(Ledger, pykka.ThreadingActor):  # type: ignore[misc, unused-ignore]
        def __init__(self, path: str) -> None:
            pykka.ThreadingActor.__init__(self)
            Ledger.__init__(self, path)

    BaseManager.register("Ledger", Ledger)
    manager: Any = BaseManager(ctx=multiprocessing.get_context("fork"))
    with (
        manager,
        Baseline(folder) as by_hand,
        Scorekeeper(folder / "cards") as keeper,
        ACCOUNTS.start(folder / "accounts") as tree,
    ):
        counter, teller = tree.proxy("a"), tree.proxy("teller")
        card, managed = keeper.new_card("ann", "greed"), manager.Ledger(f"{folder}/manager")
        table = keeper.new_table("greed", ["Ann", "Bo", "Cy", "Di"])
        players = cycle(card.player for card in table.cards())
        cards = cycle([keeper.new_card(name, "greed") for name in ("Bo", "Cy", "Di", "Eli")])
        actor = Actor.start(f"{folder}/actor").proxy()
        reads = {
            "read, by hand": by_hand.trial("read", 200),
            "read, scorecards": timed(card.total),
            "read, managers": timed(managed.total),
            "read, Pykka": timed(lambda: actor.total().get()),
        }
        writes = {
            "write, by hand": by_hand.trial("write", 50),
            "write, scorecards": timed(lambda: card.register(dice=[5, 1, 3, 4, 1])),
            "four cards in turn": timed(lambda: next(cards).register(dice=[5, 1, 3, 4, 1])),
            "a move at a table of four": timed(
                lambda: table.register(next(players), dice=[5, 1, 3, 4, 1])
            ),
            "write, managers": timed(lambda: managed.register(250)),
            "write, Pykka": timed(lambda: actor.register(250).get()),
            "a counter's increment": timed(lambda: counter.add(1)),
            "a transfer by two inner calls": timed(lambda: teller.transfer("a", "b", 1)),
        }
        found = interleave(reads, 100, 200) | interleave(writes, 100, 50)
        pykka.ActorRegistry.stop_all()
    return found


def _then_rest(trial: Trial) -> Trial:
    """Meanwhile the next spare is forked, and not in another contender's time."""

    def rested() -> float:
        seconds = trial()
        time.sleep(0.03)
        return seconds

    return rested


def _kill(card: Card) -> Trial:
    pid = card.pid

    def trial() -> float:
        nonlocal pid
        began = perf_counter()
        os.kill(pid, signal.SIGKILL)
        card.total()
        seconds = perf_counter() - began
        pid = card.pid  # Just before a kill, this would warm the supervisor up.
        return seconds

    return _then_rest(trial)


def kills(folder: Path) -> dict[str, Timing]:
    with (
        Baseline(folder) as by_hand,
        Baseline(folder, imports="") as bare,
        Scorekeeper(folder / "short") as one,
        Scorekeeper(folder / "long") as other,
    ):
        short, long = one.new_card("ann", "greed"), other.new_card("ann", "greed")
        for card, events in (short, 10), (long, 30_000):
            for _ in range(events):
                card.register(points=50)
        trials = {
            "kill, by hand": _then_rest(by_hand.trial("kill")),
            "kill, by hand, no imports": _then_rest(bare.trial("kill")),
            "kill, after 10 events": _kill(short),
            "kill, after 30,000 events": _kill(long),
        }
        return interleave(trials, 300)


def crowd(folder: Path) -> tuple[dict[str, Timing], float]:
    """Also returns the PSS of the whole tree, in bytes a card."""
    import psutil

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    with Scorekeeper(folder / "one") as alone, Scorekeeper(folder / "many", max_live=1000) as many:
        cards = [many.new_card(f"p{number}", "yatzy") for number in range(1000)]
        for card in cards:
            card.register("chance", dice="12345")
        root = psutil.Process(many.supervisor_pid)
        family = [root, *root.children()]
        assert len(family) > 1000
        memory = sum(process.memory_full_info().pss for process in family) / 1000
        trials = {
            "kill, alone": _kill(alone.new_card("ann", "yatzy")),
            "kill, among 1,000 live cards": _kill(cards[500]),
        }
        found = interleave(trials, 300)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    return found, memory


def _until_first_line(*command: object) -> Trial:
    def trial() -> float:
        began = perf_counter()
        with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as run:
            assert run.stdout is not None and run.stdout.readline()
            return perf_counter() - began

    return trial


def cold_start(folder: Path) -> dict[str, Timing]:
    with Scorekeeper(folder) as keeper:
        keeper.new_card("ann", "greed")
    script = (
        "import sys; from scorecards import Scorekeeper;"
        "print(Scorekeeper(sys.argv[1]).card('ann').total(), flush=True)"
    )
    trials = {
        "new interpreter, by hand": _until_first_line("benchmarks/by_hand.py", folder / "by_hand"),
        "new interpreter, scorecards": _until_first_line("-c", script, folder),
    }
    return interleave(trials, 40)


def _store(folder: Path, count: int) -> None:
    """Finished Yatzy cards, four to a table, as copies of one that was really played."""
    with Scorekeeper(folder) as keeper:
        card = keeper.new_card("model", "yatzy", table="model")
        for box in GAMES["yatzy"].boxes:
            card.register(box, dice="33555")
    header, _, *scores = card.log_path.read_bytes().splitlines(keepends=True)
    opening, catalog = next(iter(logs.Reader(card.log_path))).events[0], Catalog(folder)
    for number in range(count):
        player, table = f"p{number % 4}", f"t{number // 4}"
        event = records.to_json(opening | {"player": player, "table": table})
        first = records.encode(1, time.time(), "copy", [event], event)
        log = catalog.log(table, player)
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"".join([header, first, *scores]))
    with Scorekeeper(folder) as keeper:
        keeper.new_card("ann", "greed", table="tonight")


def archive(folder: Path) -> dict[str, Timing]:
    def open_and_score(directory: Path) -> None:
        with Scorekeeper(directory) as keeper:
            keeper.card("ann", table="tonight").register(points=50)
            keeper.standings("tonight")

    trials = {}
    for count in 1000, 100_000:
        _store(directory := folder / str(count), count)
        command = "-m", "scorecards", "register", "ann", 50, "--dir", directory
        trials[f"open and score, {count:,} stored"] = timed(partial(open_and_score, directory))
        trials[f"`scorecards register`, {count:,} stored"] = _until_first_line(*command)
    os.sync()
    time.sleep(2)  # The cache takes no file that is younger.
    found = interleave(trials, 20)
    with Scorekeeper(directory) as keeper:
        best = timed(lambda: keeper.high_scores("yatzy"))

        def first() -> float:
            shutil.rmtree(directory / "cache")
            return best()

        found |= interleave({"high scores, 100,000 stored, no cache": first}, 3)
        return found | interleave({"high scores, 100,000 stored": best}, 5)


def _write_until(card: Card, start: float, end: float, counts: Any) -> None:
    card.total()
    time.sleep(max(0, start - time.monotonic()))
    count = 0
    while time.monotonic() < end:
        card.register(points=50)
        count += 1
    counts.put(count)


def throughput(folder: Path, callers: int, card_count: int, seconds: float = 3) -> float:
    """Synced writes a second, with each caller a process."""
    fork = multiprocessing.get_context("fork")
    with Scorekeeper(folder) as keeper:
        cards = [keeper.new_card(f"p{number}", "greed") for number in range(card_count)]
        counts, start = fork.SimpleQueue(), time.monotonic() + 0.5 + callers * 0.02
        writers = [
            fork.Process(target=_write_until, args=(card, start, start + seconds, counts))
            for card in cards * (callers // card_count)
        ]
        for writer in writers:
            writer.start()
        written: int = sum(counts.get() for _ in writers)
        for writer in writers:
            writer.join()
        assert sum(card.total() for card in cards) == 50 * written
    return written / seconds
