"""A program's way to a table's process."""

from collections.abc import AsyncIterator
from contextlib import suppress
from contextvars import Context
from typing import Any

from scorecards.errors import UnknownCard
from scorecards.games import names
from scorecards.servers.card import CardServer
from scorecards.servers.children import child_name
from scorecards.servers.table import Roster, TableServer
from scorecards.store import paths
from scorecards.store.catalog import Catalog
from scorecards.store.following import inode_of
from scorecards.store.reading import leave_out
from supervisor import logs
from supervisor.calls import acall
from supervisor.errors import LogGone, NotYet, SupervisorError
from supervisor.tree import Child, Tree

_LONGEST_WAIT = 60.0
_PAUSE = 1.0  # Before a table that has no log, or cannot start, is tried again.


class TableLink:
    """It goes by the table's name. A log that is missing is made anew, as the cards have it all."""

    def __init__(self, tree: Tree, card_class: type[CardServer], table: str) -> None:
        self.tree, self._card_class, self._table = tree, card_class, table
        # A proxy, its log, and that file's inode.
        self._known: tuple[Any, str, object] | None = None

    @property
    def proxy(self) -> Any:
        """To the server of the log that is there now."""
        known = self._known  # Read once, as another thread may replace it.
        if known is None or inode_of(known[1]) != known[2]:
            catalog = Catalog(self.tree.directory)
            if not catalog.logs(self._table):  # Or a removed table's folder would come back.
                raise self._gone()
            log = str(catalog.table_log(self._table))
            inode = inode_of(log)
            args, place = (names.key(self._table), self._card_class), paths.table_log(self._table)
            child = Child(child_name(self._table), TableServer, args, log=place)
            known = self._known = self.tree.on_demand(child, log_id=logs.read_id(log)), log, inode
        return known[0]

    def catch_up(self, thoroughly: bool = False) -> tuple[Roster, list[str]]:
        """Call it before each move. Returns who sits at the table, and why any are left out."""
        for _ in range(3):
            try:
                # In an empty context, since a key of `once` is for the move alone.
                roster, damage = Context().run(self.proxy.catch_up, thoroughly)
            except LogGone:
                self._known = None
                continue
            for why in damage:
                leave_out(why)
            return roster, damage
        raise self._gone()

    def call(self, method: str, *args: Any) -> Any:
        """Just after `catch_up`."""
        known = self._known
        try:
            return getattr(known[0] if known else self.proxy, method)(*args)
        except LogGone as error:
            if error.maybe_applied:  # The move may be on a card, so it is no refusal.
                raise
            raise self._gone() from None

    async def moves(self) -> AsyncIterator[None]:
        """Yields soon after each move through the table. It makes no log, and raises nothing."""
        import asyncio  # A program that only keeps score never loads it.

        version, log = None, Catalog(self.tree.directory).table_log(self._table)
        while True:
            with suppress(UnknownCard, SupervisorError, OSError):
                while log.exists():
                    with suppress(NotYet):
                        version = await acall(self.proxy.version, version, _LONGEST_WAIT)
                        yield
            self._known = None
            await asyncio.sleep(_PAUSE)

    def _gone(self) -> UnknownCard:
        return UnknownCard(f"the table {self._table!r} has no cards left")
