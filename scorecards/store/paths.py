"""Where the logs lie, each as the names of its folders and then its own."""

from scorecards.games import names


def table_folder(table: str) -> tuple[str, str]:
    return "tables", names.key(table)


def card_log(table: str, player: str) -> tuple[str, ...]:
    return *table_folder(table), names.key(player)


def table_log(table: str) -> tuple[str, ...]:
    """It moves with its cards, but has a folder of its own, so that it is taken for no card."""
    return *table_folder(table), *TABLE_LOG


TABLE_LOG = "table", "moves"
