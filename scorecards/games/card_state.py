"""All that a card's events come to: in its process, and in a program that reads its log."""

from typing import Any

from scorecards.games import GAMES
from scorecards.games.box_card import Boxes
from scorecards.games.game import TallyGame
from scorecards.games.greed_card import Tally, Turns
from scorecards.games.sheet import Event

Scores = Tally | Boxes

MOVES = frozenset({"rolled", "scored", "undone", "corrected"})  # The events that a game has.


class CardState:
    def __init__(self, opening: Event) -> None:
        self.opening, self.scores = opening, blank_scores(opening)
        self.names: list[str] = [opening["player"]]  # All that it has had, the present one last.
        self.has_left = self.is_ended = self.hinted = False
        self.reviewed = False  # Its player has seen the best move for the dice last rolled.

    def apply(self, event: Event) -> None:
        kind = event["type"]
        if kind in MOVES:
            self.scores.apply(event)
            if self.reviewed:
                self.hinted |= kind == "undone"
                self.reviewed = kind != "rolled"
        elif kind in ("left", "returned"):
            self.has_left = kind == "left"
        elif kind == "renamed":
            self.names.append(event["player"])
        elif kind == "hinted":
            self.hinted = True
        elif kind == "reviewed":
            self.reviewed = True
        elif kind == "ended":
            self.is_ended = True
        else:
            raise KeyError(kind)

    def dump(self) -> Any:
        flags = self.has_left, self.is_ended, self.hinted, self.reviewed
        return [self.scores.dump(), self.names, flags]

    def load(self, saved: Any) -> None:
        scores, self.names, (self.has_left, self.is_ended, self.hinted, self.reviewed) = saved
        self.scores.load(scores)


def blank_scores(opening: Event) -> Scores:
    game = GAMES[opening["game"]]
    if isinstance(game, TallyGame):
        return Turns(game, "rolled" in opening) if "target" in opening else Tally(game)
    return Boxes(game, opening["upper_bonus"], opening["joker"], "rolled" in opening)
