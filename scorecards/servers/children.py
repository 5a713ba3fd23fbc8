"""What cards and tables are called in the tree, and the proxy to a card's process."""

from typing import Any

from scorecards.games import names
from scorecards.servers.card import CardServer
from scorecards.store import paths
from supervisor.tree import Child


def child_name(table: str, player: str = "") -> str:
    """A card's name in the tree and in `ps`, `ann@cabin`; or its table's, `@cabin`."""

    def escape(name: str) -> str:
        safe = (c if c.isprintable() and c not in "%@/" else f"%{ord(c):X};" for c in name)
        return "".join(safe)

    return f"{escape(names.key(player))}@{escape(names.key(table))}"


def card_proxy(
    tree: Any, cls: type[CardServer], table: str, player: str, log_id: str | None = None
) -> CardServer:
    """`player` is the name that the card was made under."""
    child = Child(child_name(table, player), cls, log=paths.card_log(table, player))
    proxy: CardServer = tree.on_demand(child, cls, log_id=log_id)
    return proxy
