"""`Scorekeeper`: a directory of cards, and the supervisor that keeps them alive."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, filterfalse
from pathlib import Path
from typing import Any, Self

from scorecards import names, rankings, trash, turns
from scorecards.bots.levels import name_bots
from scorecards.cache import Progress
from scorecards.card import Card
from scorecards.catalog import Catalog, Stored, place, read_card
from scorecards.errors import CardExists, ScorecardError, UnknownCard, shown
from scorecards.games import find_game
from scorecards.games.game import BoxGame
from scorecards.names import read_name
from scorecards.rankings import HighScore, Standing, Summary
from scorecards.rules import read_rules
from scorecards.server import CardServer
from scorecards.sheet import Event
from scorecards.table import Table
from scorecards.turns import Stat
from supervisor.errors import LogDamaged, LogGone, NotRunning, suggestion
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
        target: int | None = None,
        exist_ok: bool = False,
    ) -> Card:
        """Make a player's card at a table. `exist_ok` returns one with the same game and rules."""
        player, table = read_name(player, "player"), read_name(table, "table")
        rules = read_rules(game, upper_bonus=upper_bonus, joker=joker, target=target)
        return self._make_card(player, table, rules, exist_ok)

    def new_table(
        self,
        game: str,
        players: Iterable[str],
        *,
        name: str | None = None,
        bots: Iterable[str] = (),
        **rules: Any,
    ) -> Table:
        """Make a table, whole or not at all. Its name is by default the date.

        The rules are those of `new_card`, and `rolled=True` for cards that roll their own dice.
        `bots` has a level for each computer opponent. They sit last, and need rolled dice.
        """
        players = names.read_players(players)
        name = None if name is None else read_name(name, "table")
        levels, checked = name_bots(bots, players), read_rules(game, **rules)
        if levels and "rolled" not in checked:
            raise ScorecardError("bots have no real dice, so their table needs rolled=True")
        return self._make_table(dict.fromkeys(players) | levels, name, checked)

    def table(self, name: str | None = None) -> Table:
        """With no name, the newest; but a game with real dice is not displaced by a rolled one."""
        if name is None:
            return Table(self, self._catalog.current_table())
        name = read_name(name, "table")
        if found := self._catalog.table(name):
            return Table(self, found[1])
        if any(map(_is_damaged, self._catalog.logs(name))):  # Which is not "no such table".
            return Table(self, name)
        raise self._unknown(name, None)

    def card(self, player: str, *, table: str = "default") -> Card:
        player, table = read_name(player, "player"), read_name(table, "table")
        stored = self._catalog.card(table, player)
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
        if player is not None and (renamed := self._catalog.renamed_to(table, player)):
            player = renamed.opening["player"]
        wanted = child_name(table, player or "")

        def stop() -> None:
            for child in self.tree.which_children():
                if child.path == wanted or (player is None and child.path.endswith(wanted)):
                    self.tree.sleep_child(child.path)
            self._check_directory()  # Again, as locking and stopping take time.

        catalog = self._catalog
        source = catalog.folder(table) if player is None else catalog.log(table, player)
        is_there = catalog.logs(table) if player is None else source.exists()
        if not is_there or (kept := trash.discard(catalog, source, stop)) is None:
            raise self._unknown(table, player)
        return kept

    def restore(
        self, table: str | None = None, player: str | None = None, *, swap: bool = False
    ) -> list[Card]:
        """Bring back from the trash what was last removed: at all, from a table, or of a player.

        With `swap`, whatever has taken its name goes to the trash in its place.
        """
        catalog = self._catalog
        table = None if table is None else read_name(table, "table")
        player = None if player is None else read_name(player, "player")
        with catalog.seating():
            if (found := trash.last_removed(catalog, table, player)) is None:
                whose = f"card of {player}" if player else "card"
                raise UnknownCard(
                    f"the trash has no {whose}" + f" from table {table!r}" * bool(table)
                )
            removal, cards = found
            at = cards[0].opening["table"]
            for name in trash.in_the_way(catalog, cards):
                if not swap:
                    taken = (
                        f"{name} has another card at table" if name else "another table is named"
                    )
                    raise CardExists(f"{taken} {at!r} now; restore --swap trashes that one")
                self.remove(at, name)
            trash.bring_back(catalog, removal, cards)
        return [self.card(card.names[0], table=at) for card in cards]

    def standings(self, table: str = "default") -> list[Standing]:
        """The table's cards, best first, each game ranked apart."""
        return _standings(self._catalog.summaries(read_name(table, "table")))

    def all_standings(self, *, progress: Progress | None = None) -> dict[str, list[Standing]]:
        """The standings of every table, oldest table first."""
        cards = self._summaries_by_table(progress)
        tables = ((table, cards.get(names.key(table))) for table in self.tables())
        return {table: _standings(seated) for table, seated in tables if seated}

    def stats(self, game: str | None = None, *, progress: Progress | None = None) -> list[Stat]:
        """Each player's results in each game, from the tables that are finished."""
        wanted = None if game is None else find_game(game).name
        rows = turns.stats(self._summaries_by_table(progress).values())
        return [row for row in rows if wanted in (None, row.game)]

    def high_scores(
        self, game: str, *, limit: int = 10, progress: Progress | None = None
    ) -> list[HighScore]:
        """This directory's best finished cards, among those with the default rules.

        While it reads the logs that the cache lacks, `progress` is told the share that is done.
        """
        found = find_game(game)
        if not isinstance(found, BoxGame):
            raise ScorecardError(
                f"{found.name} has no high scores, as a total depends on its rivals"
            )
        if type(limit) is not int or limit < 0:
            raise ScorecardError(f"limit must be a whole number, 0 or more, not {shown(limit)}")
        return rankings.high_scores(self._catalog.summaries(None, progress), found.name, limit)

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

    def _make_card(self, player: str, table: str, rules: Event, exist_ok: bool) -> Card:
        catalog = self._catalog
        if renamed := catalog.renamed_to(table, player):
            # Its card then answers, as for a name that is taken.
            player = renamed.opening["player"]
        since, table = catalog.table(table) or (time.time(), table)
        server = self.tree.on_demand(self._child(table, player), CardServer)
        try:
            opening = server.open(_opening(player, table, since, rules), exist_ok)
        except LogGone as error:
            if error.maybe_applied:  # The opening may be in the trashed log, so it is no refusal.
                raise
            raise UnknownCard(f"the card of {player} was removed while it was made") from None
        log = catalog.log(table, player)
        stored = read_card(log) if exist_ok else None
        return Card(self.tree, server, opening, log, stored.names if stored else ())

    def _make_table(
        self, players: Mapping[str, str | None], name: str | None, rules: Event
    ) -> Table:
        """`players` has the level of each bot, and None for each human."""
        catalog = self._catalog
        with catalog.seating():
            if name is None:
                name = next(filterfalse(catalog.logs, _dated_names()))
            elif catalog.logs(name):
                raise CardExists(f"there is already a table {name!r}; add players to it with join")
            if catalog.folder(name).exists():  # Its cards were all removed.
                trash.discard(catalog, catalog.folder(name), None)
            since = time.time()
            openings = [
                _opening(player, name, since, rules | ({"bot": level} if level else {}))
                for player, level in players.items()
            ]
            catalog.create_table(name, openings)
        return Table(self, name)

    def _summaries_by_table(self, progress: Progress | None) -> dict[str, list[Summary]]:
        cards: dict[str, list[Summary]] = {}
        for card in self._catalog.summaries(None, progress):
            cards.setdefault(names.key(card.table), []).append(card)
        return cards

    def _child(self, table: str, player: str) -> Child:
        return Child(child_name(table, player), self._server_class, log=place(table, player))

    def _card(self, stored: Stored) -> Card:
        child = self._child(stored.opening["table"], stored.opening["player"])
        server = self.tree.on_demand(child, log_id=stored.log_id)
        return Card(self.tree, server, stored.opening, stored.log, stored.names)

    def _unknown(self, table: str, player: str | None) -> UnknownCard:
        players = [card.names[-1] for card in self._catalog.cards(table)]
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


def _is_damaged(log: Path) -> bool:
    try:
        read_card(log)
    except LogDamaged:
        return True
    return False


def _opening(player: str, table: str, since: float, rules: Event) -> Event:
    return {"type": "opened", "player": player, "table": table, "table_since": since} | rules


def _dated_names() -> Iterator[str]:
    yield (today := time.strftime("%Y-%m-%d"))
    yield from (f"{today}-{number}" for number in count(2))


def _standings(cards: list[Summary]) -> list[Standing]:
    games = turns.by_game(cards)
    return rankings.standings(games, [game for game in games if turns.status(games[game]).finished])
