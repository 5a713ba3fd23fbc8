"""`Scorekeeper`: a directory of cards, and the supervisor that keeps them alive."""

import os
import time
from pathlib import Path
from typing import Self

from scorecards import names, rankings
from scorecards.card import Card
from scorecards.catalog import Catalog, Stored, place, read_opening
from scorecards.errors import ScorecardError, UnknownCard, shown
from scorecards.games import find_game
from scorecards.games.game import BoxGame
from scorecards.games.yahtzee import Yahtzee
from scorecards.names import read_name
from scorecards.rankings import HighScore, Standing, Summary
from scorecards.server import CardServer
from scorecards.sheet import Event
from supervisor.errors import LogGone, NotRunning, suggestion
from supervisor.tree import Child, Supervisor, Tree

Directory = str | os.PathLike[str]


def find_directory(directory: Directory | None = None) -> Path:
    """The directory given, else `SCORECARDS_DIR`, else the user's data directory."""
    if directory == "":
        raise ScorecardError("the directory's name is empty")
    if directory is None:
        directory = os.environ.get("SCORECARDS_DIR") or None
    if directory is None:
        from platformdirs import user_data_dir

        directory = user_data_dir("scorecards", appauthor=False)
    try:
        return Path(directory).expanduser().resolve()
    except (RuntimeError, ValueError) as error:  # No such user, a loop of links, or a null byte.
        raise ScorecardError(
            f"cannot find the directory {shown(str(directory))}: {error}"
        ) from None


class Scorekeeper:
    """Starts the directory's supervisor, or joins it. Threads may share it.

    A card that has work and makes no progress for `timeout` seconds is restarted. Past `max_live`
    processes, idle cards give theirs up until their next call.
    """

    _server_class = CardServer
    _testing = False

    def __init__(
        self, directory: Directory | None = None, *, timeout: float = 5.0, max_live: int = 256
    ) -> None:
        self.directory = find_directory(directory)
        self.tree: Tree = Supervisor(name="scorecards").start(
            self.directory,
            timeout=timeout,
            preload=[self._server_class.__module__],
            max_live=max_live,
            testing=self._testing,
        )
        self._inode = _inode_of(self.directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Scorekeeper({str(self.directory)!r})"

    def __supervised__(self) -> Tree:
        """What stands for this keeper in `supervisor.testing`."""
        return self.tree

    @property
    def supervisor_pid(self) -> int:
        return self.tree.pid()

    def close(self) -> None:
        """Let go. If no other program has the directory open, return once all has ended."""
        self.tree.close()

    def restart(self) -> None:
        """Replace every process. Cards carry on, in other programs too."""
        self.tree.restart()

    def new_card(
        self,
        player: str,
        game: str,
        *,
        table: str = "default",
        upper_bonus: bool = True,
        joker: str = "forced",
        exist_ok: bool = False,
    ) -> Card:
        """Make a player's card at a table. `exist_ok` returns one with the same game and rules."""
        player, table = read_name(player, "player"), read_name(table, "table")
        rules = _read_rules(game, upper_bonus, joker)
        since, table = self._catalog.table(table) or (time.time(), table)
        opening = {"type": "opened", "player": player, "table": table, "table_since": since} | rules
        server = self.tree.on_demand(self._child(table, player), CardServer)
        try:
            opening = server.open(opening, exist_ok)
        except LogGone as error:
            if error.maybe_applied:  # The opening may be in the trashed log, so it is no refusal.
                raise
            raise UnknownCard(f"the card of {player} was removed while it was made") from None
        return Card(self.tree, server, opening, self._catalog.log(table, player))

    def card(self, player: str, *, table: str = "default") -> Card:
        player, table = read_name(player, "player"), read_name(table, "table")
        stored = read_opening(self._catalog.log(table, player))
        if stored is None:
            raise self._unknown(table, player)
        return self._card(stored)

    def cards(self, table: str | None = None) -> list[Card]:
        """The cards at a table, or at all tables, in the order made. This starts none of them."""
        found = self._catalog.cards(None if table is None else read_name(table, "table"))
        return [self._card(stored) for stored in found]

    def tables(self) -> list[str]:
        """The names of the tables, oldest first."""
        return self._catalog.tables()

    def remove(self, table: str, player: str | None = None) -> Path:
        """Stop a card, or a table's cards, and move their logs to the trash. Returns where."""
        table = read_name(table, "table")
        player = None if player is None else read_name(player, "player")
        wanted = child_name(table, player or "")

        def stop() -> None:
            for child in self.tree.which_children():
                if child.path == wanted or (player is None and child.path.endswith(wanted)):
                    self.tree.sleep_child(child.path)
            self._check_directory()  # Again, as locking and stopping take time.

        trash = self._catalog.discard(table, player, stop)
        if trash is None:
            raise self._unknown(table, player)
        return trash

    def standings(self, table: str = "default") -> list[Standing]:
        """The table's cards, best first, each game ranked apart."""
        return rankings.standings(self._catalog.summaries(read_name(table, "table")))

    def all_standings(self) -> dict[str, list[Standing]]:
        """The standings of every table, oldest table first."""
        cards: dict[str, list[Summary]] = {}
        for card in self._catalog.summaries():
            cards.setdefault(names.key(card.table), []).append(card)
        tables = ((table, cards.get(names.key(table))) for table in self.tables())
        return {table: rankings.standings(seated) for table, seated in tables if seated}

    def high_scores(self, game: str, *, limit: int = 10) -> list[HighScore]:
        """This directory's best finished cards, among those with the default rules."""
        found = find_game(game)
        if not isinstance(found, BoxGame):
            raise ScorecardError(f"{found.name} has no high scores, as its cards never finish")
        if type(limit) is not int or limit < 0:
            raise ScorecardError(f"limit must be a whole number, 0 or more, not {shown(limit)}")
        return rankings.high_scores(self._catalog.summaries(), found.name, limit)

    @property
    def _catalog(self) -> Catalog:
        """It works by path, and another directory may come to have this one's."""
        self._check_directory()
        return Catalog(self.directory)

    def _check_directory(self) -> None:
        if self._inode is None or _inode_of(self.directory) != self._inode:
            raise NotRunning(
                f"the directory {self.directory} is gone: it was moved, replaced or deleted"
            )

    def _child(self, table: str, player: str) -> Child:
        return Child(child_name(table, player), self._server_class, log=place(table, player))

    def _card(self, stored: Stored) -> Card:
        child = self._child(stored.opening["table"], stored.opening["player"])
        server = self.tree.on_demand(child, log_id=stored.log_id)
        return Card(self.tree, server, stored.opening, stored.log)

    def _unknown(self, table: str, player: str | None) -> UnknownCard:
        players = [card.opening["player"] for card in self._catalog.cards(table)]
        if player is None or not players:
            return UnknownCard(f"there is no table {table!r}{suggestion(table, self.tables())}")
        return UnknownCard(f"{player} has no card at table {table!r}{suggestion(player, players)}")


def child_name(table: str, player: str) -> str:
    """A card's name in the tree, and in `ps`: `alice@default`."""

    def escape(name: str) -> str:
        safe = (c if c.isprintable() and c not in "%@/" else f"%{ord(c):X};" for c in name)
        return "".join(safe)

    return f"{escape(names.key(player))}@{escape(names.key(table))}"


def _inode_of(directory: Path) -> tuple[int, int] | None:
    try:
        status = directory.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def _read_rules(name: object, upper_bonus: object, joker: object) -> Event:
    """A rule that the game lacks is stored as its default, so that it cannot make cards differ."""
    game = find_game(name)
    if not isinstance(upper_bonus, bool):
        raise ScorecardError(f"upper_bonus must be True or False, not {shown(upper_bonus)}")
    rule = joker.strip().casefold() if isinstance(joker, str) else joker
    if rule not in Yahtzee.jokers:
        raise ScorecardError(
            f"joker must be one of {', '.join(Yahtzee.jokers)}, not {shown(joker)}"
        )
    has_boxes = isinstance(game, BoxGame)
    return {
        "game": game.name,
        "upper_bonus": upper_bonus or not has_boxes,
        "joker": rule if isinstance(game, BoxGame) and game.jokers else None,
    }
