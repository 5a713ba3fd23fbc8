"""Which table is meant when none is named: one for real dice, or one whose dice are rolled."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from scorecards.errors import ScorecardError, UnknownCard
from scorecards.frontend import typed
from scorecards.frontend.view import View, look_at_all
from scorecards.games import names, turns
from scorecards.games.summary import Summary
from scorecards.keeper import Scorekeeper
from scorecards.store.catalog import Begun
from scorecards.table import Table

Fits = Callable[[View], object]

_SETTLING = 2.0


def for_real_dice(keeper: Scorekeeper) -> Table:
    """The newest for real dice, even if it is finished. If there is none, the newest."""
    newest, real, _ = keeper.catalog.newest_tables()
    return keeper.table(real or newest)


def to_keep_score_at(keeper: Scorekeeper) -> Table | None:
    """As `for_real_dice`, but None if a game must be started first."""
    table = for_real_dice(keeper) if keeper.tables() else None
    return table if table and takes_real_dice(table) else None


def takes_real_dice(table: Table) -> bool:
    return any(turns.plays_with(seat, rolled=False) for seat in table.seats())


def for_a_change(keeper: Scorekeeper, fits: Fits = lambda _: True) -> Table:
    """The newest of either kind of dice. If both could be meant, this refuses and names them.

    `fits` says whether the change makes sense for a game, as when it seats the player named.
    """
    newest, real, rolled = keeper.catalog.newest_tables()
    if real is None or rolled is None:
        return keeper.table(newest)
    views = {name: look_at_all(keeper.table(name))[0] for name in (real, rolled)}
    # A rolled game that is the older, and has lain still since, was put aside for the real one.
    if newest == real and _has_lain_still(views[rolled], views[real]):
        return keeper.table(real)
    meant = [name for name, games in views.items() if any(map(fits, games))]
    if len(meant) < 2:
        return keeper.table(meant[0] if meant else None)
    raise ScorecardError(
        f"this could be meant for table {real!r}, with real dice, or {rolled!r}, with rolled ones; "
        f"give --table {shlex.quote(real)} or --table {shlex.quote(rolled)}"
    )


class _Name(NamedTuple):
    names: tuple[str, ...]
    table: str


def for_a_player(
    keeper: Scorekeeper, words: Sequence[str], read: Callable[[typed.Player, str], object]
) -> Table:
    """The table in play if it seats whom the first words name, or else the newest that does.

    `read` is as for `typed.split_player`. A name that is spelt exactly so wins, at whichever table.
    """
    current, catalog = keeper.table(), keeper.catalog
    seen = [(seat.player, seat.table) for seats in catalog.games() for seat in seats]
    seen += [(name, current.name) for card in current.cards() for name in card.names]
    latest = {names.key(name): _Name((name,), table) for name, table in seen}
    found = typed.split_player(words, list(latest.values()), read)
    return keeper.table(found[0].table) if found else current


def seats(words: Sequence[str]) -> Fits:
    """Whether a game has the player whom the first words name. An unread card may be theirs."""
    return lambda view: view.damage or _named(view, words)


def has_a_score(words: Sequence[str]) -> Fits:
    """Whether a game has a score to undo: of the player whom these words name, or else of any."""

    def fits(view: View) -> bool:
        meant = _named(view, words) if words else view.seats
        return not turns.is_ended(view.seats) and any(seat.turns for seat in meant)

    return lambda view: view.damage or fits(view)


def _named(view: View, words: Sequence[str]) -> list[Summary]:
    known = {n: seat.names for n, seat in enumerate(view.seats)}
    starts = (" ".join(words[: end + 1]) for end in range(len(words)))
    return [view.seats[n] for start in starts for n in names.matching(start, known)]


class NewTables:
    """Notices a table that is made from now on, by any program."""

    def __init__(self, keeper: Scorekeeper, rolled: bool | None = None) -> None:
        """With `rolled`, only a table for that kind of dice counts."""
        self._tables, self._rolled = Tables(keeper), rolled
        self._since = max((table.since for table in self._tables.known), default=0.0)

    def look(self) -> str | None:
        """The name of the newest that has come since the last look."""
        if not self._tables.have_changed():
            return None
        new = [table for table in self._tables.known if table.since > self._since]
        self._since = new[-1].since if new else self._since
        return next((t.name for t in reversed(new) if self._rolled in (None, t.is_rolled)), None)


class InPlay:
    """The table that the phones show. It is chosen anew only when a table comes or goes.

    So the result of a game stays in view, though a rolled game that is newer has waited for it.
    """

    def __init__(self, keeper: Scorekeeper) -> None:
        self._keeper, self._tables = keeper, Tables(keeper)
        self.may_have_changed = self._tables.may_have_changed
        self._choose()

    def look(self) -> bool:
        """Returns whether the tables have changed."""
        if has_changed := self._tables.have_changed():
            self._choose()
        return has_changed

    def _choose(self) -> None:
        known = self._tables.known
        self.newest = known[-1].name if known else None
        try:
            self.name = self._keeper.catalog.quiet.current_table() if known else None
        except UnknownCard:  # Some table is damaged. The page names the one that it shows.
            self.name = self.newest


class Tables:
    """Which tables there are, oldest first. While that stays the same, a look costs one `stat`."""

    def __init__(self, keeper: Scorekeeper) -> None:
        self._keeper, self._stamp = keeper, object()
        self.known: list[Begun] = []
        self.have_changed()

    def may_have_changed(self) -> bool:
        return self._stamp_now() != self._stamp

    def have_changed(self) -> bool:
        if (stamp := self._stamp_now()) == self._stamp:
            return False
        before, self._stamp = self.known, stamp
        self.known = self._keeper.catalog.quiet.begun()
        return self.known != before

    def _stamp_now(self) -> object:
        """`new_card` makes the folder a moment before the card, so a fresh stamp is no proof."""
        with suppress(FileNotFoundError):
            changed_at = os.stat(self._keeper.directory / "tables").st_mtime
            return object() if abs(time.time() - changed_at) < _SETTLING else changed_at
        return None


def _has_lain_still(rolled: list[View], real: list[View]) -> bool:
    """Since the real game was made. One that `new_table` did not make has only the times."""
    moves = [move for view in rolled for card in view.cards for move in card.timeline.moves]
    if not real:
        return False
    first = real[0].cards[0].timeline
    if "rolled_moves" in first.opening:
        return bool(len(moves) == first.opening["rolled_moves"])
    return all(move.time <= first.made_at for move in moves)
