"""What a card holds besides its game: its player's names, and whether they have left."""

from typing import Any

from scorecards.sheet import Event

SEAT_EVENTS = ("renamed", "left", "returned")


class Seat:
    def __init__(self, player: str) -> None:
        self.names = [player]  # All that it has had, the present one last.
        self.has_left = False

    def apply(self, event: Event) -> None:
        if event["type"] == "renamed":
            self.names.append(event["player"])
        else:
            self.has_left = event["type"] == "left"

    def dump(self) -> Any:
        return [self.names, self.has_left]

    def load(self, saved: Any) -> None:
        self.names, self.has_left = saved
