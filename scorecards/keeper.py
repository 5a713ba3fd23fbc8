"""`Scorekeeper`: a directory of cards, and the supervisor that keeps them alive."""

import os
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from scorecards.bots.levels import name_bots
from scorecards.card import Card
from scorecards.errors import CardExists, ScorecardError, UnknownCard, shown
from scorecards.games import find_game, names, results, turns
from scorecards.games.game import BoxGame
from scorecards.games.house_rules import read_rules
from scorecards.games.names import read_name
from scorecards.games.results import HighScore, Standing, Stat
from scorecards.progress import Progress
from scorecards.servers.card import CardServer
from scorecards.servers.children import card_proxy, child_name
from scorecards.servers.table import TableServer
from scorecards.servers.table_link import TableLink
from scorecards.store import new_tables, trash
from scorecards.store.catalog import Catalog
from scorecards.store.following import inode_of
from scorecards.store.reading import Stored, read_card
from scorecards.table import Table
from supervisor.errors import LogDamaged, LogGone, NotRunning, suggestion
from supervisor.tree import Supervisor, Tree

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
            # Or each restart of a table would spend most of its time on imports.
            preload=[self._server_class.__module__, TableServer.__module__],
            max_live=max_live,
            testing=self._testing,
        )
        self._inode = inode_of(self.directory)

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
        catalog = self.catalog
        if renamed := catalog.renamed_to(table, player):
            # Its card then answers, as for a name that is taken.
            player = renamed.opening["player"]
        since, table, _ = catalog.table(table) or (new_tables.next_since(catalog), table, False)
        server = card_proxy(self.tree, self._server_class, table, player)
        try:
            server.open(new_tables.opening(player, table, since, rules), exist_ok)
        except LogGone as error:
            if error.maybe_applied:  # The opening may be in the trashed log, so it is no refusal.
                raise
        else:
            if stored := read_card(catalog.log(table, player)):
                return Card(server, stored, self._link(table))
        raise UnknownCard(f"the card of {player} was removed while it was made")

    def new_table(
        self,
        game: str,
        players: Iterable[str],
        *,
        name: str | None = None,
        bots: Iterable[str] = (),
        key: str | None = None,
        **rules: Any,
    ) -> Table:
        """Make a table, whole or not at all. Its name is by default the date.

        The rules are those of `new_card`, and `rolled=True` for cards that roll their own dice.
        `bots` has a level for each computer opponent. They sit last, and need rolled dice.
        If one of the newest tables was made under this `key`, that is returned instead.
        """
        players = names.read_players(players)
        name = None if name is None else read_name(name, "table")
        levels, checked = name_bots(bots, players), read_rules(game, **rules)
        if levels and "rolled" not in checked:
            raise ScorecardError("bots have no real dice, so their table needs rolled=True")
        catalog = self.catalog
        if key is not None and (
            made := new_tables.made_for(catalog, checked.setdefault("origin", f"key {key}"))
        ):
            return self.table(made)
        if name is not None and catalog.folder(name).exists():
            self._clear_name(name)
        return self._table(
            new_tables.create(catalog, name, dict.fromkeys(players) | levels, checked)
        )

    def table(self, name: str | None = None) -> Table:
        """With no name, the newest; but a game with real dice is not displaced by a rolled one."""
        if name is None:
            return self._table(self.catalog.current_table())
        name = read_name(name, "table")
        if found := self.catalog.table(name):
            return self._table(found.name)
        if any(map(_is_damaged, self.catalog.logs(name))):  # Which is not "no such table".
            return self._table(name)
        raise self._unknown(name, None)

    def card(self, player: str, *, table: str = "default") -> Card:
        player, table = read_name(player, "player"), read_name(table, "table")
        stored = self.catalog.card(table, player)
        if stored is None:
            raise self._unknown(table, player)
        return self.card_of(stored)

    def cards(self, table: str | None = None) -> list[Card]:
        """The cards at a table, or at all tables, in the order made. This starts none of them."""
        found = self.catalog.cards(None if table is None else read_name(table, "table"))
        return [self.card_of(stored) for stored in found]

    def tables(self) -> list[str]:
        """The names of the tables, oldest first."""
        return self.catalog.tables()

    def remove(self, table: str, player: str | None = None) -> Path:
        """Stop a card, or a table's cards, and move their logs to the trash. Returns where."""
        table = read_name(table, "table")
        player = None if player is None else read_name(player, "player")
        if player is not None and (renamed := self.catalog.renamed_to(table, player)):
            player = renamed.opening["player"]
        catalog = self.catalog
        source = catalog.folder(table) if player is None else catalog.log(table, player)
        if not (catalog.logs(table) if player is None else source.exists()):
            raise self._unknown(table, player)
        if player is None:  # First, or it might wait for a card that the move keeps from starting.
            self.tree.sleep_child(child_name(table))
        if (kept := trash.discard(catalog, source, lambda: self._stop(table, player))) is None:
            raise self._unknown(table, player)
        return kept

    def restore(
        self, table: str | None = None, player: str | None = None, *, swap: bool = False
    ) -> list[Card]:
        """Bring back from the trash what was last removed: at all, from a table, or of a player.

        With `swap`, whatever has taken its name goes to the trash in its place.
        """
        catalog = self.catalog
        table = None if table is None else read_name(table, "table")
        player = None if player is None else read_name(player, "player")
        if (found := trash.last_removed(catalog, table, player)) is None:
            whose = f"card of {player}" if player else "card"
            raise UnknownCard(f"the trash has no {whose}" + f" from table {table!r}" * bool(table))
        removal, cards = found
        at = cards[0].opening["table"]
        for name in trash.in_the_way(catalog, cards):
            if not swap:
                taken = f"{name} has another card at table" if name else "another table is named"
                raise CardExists(f"{taken} {at!r} now; restore --swap trashes that one")
            self.remove(at, name)
        trash.bring_back(catalog, removal, cards)
        return [self.card(card.names[0], table=at) for card in cards]

    def standings(self, table: str = "default") -> list[Standing]:
        """The table's cards, best first, each game ranked apart."""
        games = turns.by_game(self.catalog.summaries(read_name(table, "table")))
        return [row for seats in games.values() for row in results.standings(seats)]

    def all_standings(self, *, progress: Progress | None = None) -> dict[str, list[Standing]]:
        """The standings of every table, oldest table first."""
        found: dict[str, tuple[str, list[Standing]]] = {}
        for seats in self.catalog.games(progress):
            _, rows = found.setdefault(names.key(seats[0].table), (seats[0].table, []))
            rows += results.standings(seats)
        return dict(found.values())

    def stats(
        self,
        game: str | None = None,
        *,
        since: date | None = None,
        progress: Progress | None = None,
    ) -> list[Stat]:
        """Each player's results in each game, from the finished ones that began `since` a day."""
        wanted = None if game is None else find_game(game).name
        if not isinstance(since, date | None):
            raise ScorecardError(f"since must be a datetime.date, not {shown(since)}")
        day = since.astimezone().date() if isinstance(since, datetime) else since
        rows = results.stats(self.catalog.games(progress), day)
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
        return results.high_scores(self.catalog.summaries(None, progress), found.name, limit)

    @property
    def catalog(self) -> Catalog:
        """For the rest of the package. It works by path, which may pass to another directory."""
        self.check_directory()
        return Catalog(self.directory)

    def check_directory(self) -> None:
        if self._inode is None or inode_of(self.directory) != self._inode:
            raise NotRunning(
                f"the directory {self.directory} is gone: it was moved, replaced or deleted"
            )

    def _table(self, name: str) -> Table:
        return Table(self, name, self._link(name))

    def card_of(self, stored: Stored) -> Card:
        table, player = stored.opening["table"], stored.opening["player"]
        server = card_proxy(self.tree, self._server_class, table, player, stored.log_id)
        return Card(server, stored, self._link(table))

    def _link(self, table: str) -> TableLink:
        return TableLink(self.tree, self._server_class, table)

    def _stop(self, table: str, player: str | None) -> None:
        """A card's process; or a table's, and then its cards'."""
        wanted = child_name(table, player or "")
        self.tree.sleep_child(wanted)
        for child in self.tree.which_children() if player is None else ():
            if child.path.endswith(wanted):
                self.tree.sleep_child(child.path)
        self.check_directory()  # Again, as locking and stopping take time.

    def _clear_name(self, table: str) -> None:
        """A table whose cards were all removed has left its folder."""

        def stop_if_empty() -> None:  # Under the folder's lock, as another may make the table.
            if self.catalog.logs(table):
                raise new_tables.name_is_taken(table)
            self._stop(table, None)

        trash.discard(self.catalog, self.catalog.folder(table), stop_if_empty)

    def _unknown(self, table: str, player: str | None) -> UnknownCard:
        players = [card.names[-1] for card in self.catalog.cards(table)]
        if player is None or not players:
            return UnknownCard(f"there is no table {table!r}{suggestion(table, self.tables())}")
        return UnknownCard(f"{player} has no card at table {table!r}{suggestion(player, players)}")


def _is_damaged(log: Path) -> bool:
    try:
        read_card(log)
    except LogDamaged:
        return True
    return False
