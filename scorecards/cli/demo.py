"""`scorecards demo`: real games on processes that are being killed, checked against a tally."""

import os
import random
import signal
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import click
from rich.text import Text

from scorecards import Card, Scorekeeper, Table, score
from scorecards.cli.grids import console, print_table
from scorecards.cli.output import say
from scorecards.frontend.wording import label
from scorecards.games import GAMES
from scorecards.games.dice import Dice, spell
from scorecards.games.game import UPPER

_TABLES = {"yatzy": ("Åsa", "Bo", "Cy"), "yahtzee": ("Dee", "Eli", "Fay"), "greed": ("Gus", "Hana")}
_GREED_TURNS = 10
_BETWEEN, _DURING = "between calls", "during a call"
_KILLS = (  # Whose process, and when.
    ("card", _BETWEEN),
    ("card", _DURING),
    ("table", _BETWEEN),
    ("table", _DURING),
    ("supervisor", "all cards too"),
)
_ROW = "{:>4}  {:<13}  {:<13}  {:>17}  {:>8}  {:>11}"


class Player:
    """Plays one card, and keeps its score a second time, in this process and by other code."""

    def __init__(self, table: Table, card: Card, dice: random.Random) -> None:
        self.table, self.card, self._random = table, card, dice
        self._written: dict[str, int] = {}
        self._extras = 0

    @property
    def tally(self) -> int:
        upper = sum(self._written.get(box, 0) for box in UPPER)
        bonus = {"yatzy": 50, "yahtzee": 35}[self.card.game] if upper >= 63 else 0
        return sum(self._written.values()) + bonus + self._extras

    def next_move(self) -> Callable[[], int]:
        """Roll, choose a box and tally it. Returns the call that tells the table."""
        game = self.card.game
        dice = self._throw(())
        if game == "greed":
            self._extras += score(game, dice)
            return partial(self.table.register, self.card.player, dice=dice)
        for _ in range(2):
            best = max(dice, key=lambda face: (dice.count(face), face))
            dice = self._throw((best,) * dice.count(best))
        boxes = [box for box in GAMES[game].boxes if box not in self._written]
        box = max(boxes, key=lambda box: score(game, dice, box) * (2 if box in UPPER else 1))
        if len(set(dice)) == 1 and self._written.get("yahtzee"):
            self._extras += 100
        self._written[box] = score(game, dice, box)
        return partial(self.table.register, self.card.player, box, dice=spell(dice))

    def _throw(self, held: Dice) -> Dice:
        return held + tuple(self._random.randint(1, 6) for _ in range(5 - len(held)))


class Show:
    def __init__(self, keeper: Scorekeeper) -> None:
        self.keeper = keeper
        self.kills = self.differences = 0

    def kill(self, whom: str, when: str, player: Player, move: Callable[[], object]) -> None:
        card = player.card

        def find_pid() -> int:
            if whom == "supervisor":
                return self.keeper.supervisor_pid
            return player.table.pid if whom == "table" else card.pid

        before, old = card.total(), find_pid()
        if when == _DURING:
            began = _kill_during(move, old, card.pid)
        else:
            began = time.perf_counter()
            os.kill(old, signal.SIGKILL)
        new = find_pid()
        after = card.total()
        took = time.perf_counter() - began
        self.kills += 1
        victims = {"card": f"{card.player}, {label(card.game)}", "table": f"table {card.table}"}
        cells = (
            self.kills,
            victims.get(whom, whom),
            when,
            f"{old} → {new}",
            f"{took * 1000:.1f} ms",
            f"{before} → {after}",
        )
        is_right = after == player.tally and new != old
        self.differences += not is_right
        mark = Text("  ok", "green") if is_right else Text(f"  expected {player.tally}", "bold red")
        console().print(
            Text(_ROW.format(*cells), "bold" if whom == "supervisor" else ""),
            mark,
            sep="",
            soft_wrap=True,
        )


def _kill_during(move: Callable[[], object], victim: int, card: int) -> float:
    """Returns the time of the kill, once the move is answered."""
    with ThreadPoolExecutor(1) as thread:
        os.kill(card, signal.SIGSTOP)  # So that the call is surely in flight: the table waits.
        try:
            wait([call := thread.submit(move)], timeout=0.02)
            began = time.perf_counter()
            os.kill(victim, signal.SIGKILL)
        finally:
            if victim != card:
                os.kill(card, signal.SIGCONT)
        call.result()
    return began


@click.command()
@click.option("--seed", type=int, help="Repeat the dice and the kills of an earlier run.")
@click.option(
    "--kills",
    type=click.IntRange(0, 10_000),
    default=20,
    show_default=True,
    help="How many SIGKILLs.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=9,
    show_default=True,
    help="Spread the games over this long.",
)
def demo(seed: int | None, kills: int, seconds: float) -> None:
    """Play all three games while cards, tables and their supervisor are killed."""
    seed = random.randrange(10_000) if seed is None else seed
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory(prefix="scorecards-") as folder, Scorekeeper(folder) as keeper:
        tables = [
            keeper.new_table(game, seated, name=game, joker="none")
            for game, seated in _TABLES.items()
        ]
        players = [
            Player(table, card, random.Random(chance.random()))
            for table in tables
            for card in table.cards()
        ]
        say(
            f"{len(players)} score cards and {len(tables)} tables, "
            f"each a process under supervisor {keeper.supervisor_pid}."
        )
        say(f"Seed {seed}. See the processes with: ps -ef | grep scorecards:\n")
        console().print(
            Text(_ROW.format("Kill", "kill -9 on", "When", "PID", "Back in", "Score"), "bold")
        )
        show = Show(keeper)
        _play(show, players, kills, seconds, chance)
        say("")
        seats = {player: player.card.sheet() for player in players}
        for table in tables:
            print_table(table)
    for player, sheet in seats.items():
        if sheet.total != player.tally:
            show.differences += 1
            say(f"{player.card.player} has {sheet.total}, but the tally says {player.tally}.")
    if show.differences:
        raise click.ClickException(f"{show.differences} scores differ from the tally (seed {seed})")
    console().print(
        Text(
            f"{show.kills} kills, and all {len(players)} totals match the demo's own tally.",
            "bold green",
        )
    )


def _play(
    show: Show, players: list[Player], kills: int, seconds: float, chance: random.Random
) -> None:
    def turns_of(player: Player) -> int:
        return len(GAMES[player.card.game].boxes) or _GREED_TURNS

    rounds = range(max(map(turns_of, players)))
    turns = [player for number in rounds for player in players if number < turns_of(player)]
    plan: list[list[tuple[str, str]]] = [[] for _ in turns]
    for number in range(kills):
        plan[int((number + chance.random()) * len(turns) / kills)].append(
            _KILLS[number % len(_KILLS)]
        )
    began = time.monotonic()
    for number, (player, planned) in enumerate(zip(turns, plan, strict=True)):
        time.sleep(max(0, began + seconds * number / len(turns) - time.monotonic()))
        move, is_made = player.next_move(), False
        for whom, when in planned:
            if when == _DURING and is_made:  # So that there is a move to interrupt.
                player.table.undo(player.card.player)
            elif when != _DURING and not is_made:
                move()
            show.kill(whom, when, player, move)
            is_made = True
        if not is_made:
            move()
