"""Whose card it is, and under which rules."""

from scorecards.games.sheet import Event


class Heading:
    """What stands above a card's scores, be it live or read from its log."""

    def __init__(self, opening: Event, names: tuple[str, ...]) -> None:
        self.names = names  # All that the player has had here.
        self.player: str = names[-1]
        self.table: str = opening["table"]
        self.game: str = opening["game"]
        self.upper_bonus: bool = opening["upper_bonus"]
        self.joker: str | None = opening["joker"]
        self.target: int | None = opening.get("target")
        self.bot: str | None = opening.get("bot")  # Its level, if the computer plays it.
