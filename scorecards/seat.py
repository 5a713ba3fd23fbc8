"""What a card holds besides its game: its player's names, their leaving, and their hints."""

from typing import Any

from scorecards.sheet import Event

SEAT_EVENTS = ("renamed", "left", "returned", "hinted")


class Seat:
    def __init__(self, player: str) -> None:
        self.names = [player]  # All that it has had, the present one last.
        self.has_left = False
        self.hinted = False

    def apply(self, event: Event) -> None:
        if event["type"] == "renamed":
            self.names.append(event["player"])
        elif event["type"] == "hinted":
            self.hinted = True
        else:
            self.has_left = event["type"] == "left"

    def dump(self) -> Any:
        return [self.names, self.has_left, self.hinted]

    def load(self, saved: Any) -> None:
        self.names, self.has_left, *later = saved  # An older snapshot has nothing of hints.
        self.hinted = any(later)
