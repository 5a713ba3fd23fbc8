"""The state of a Greed card: a plain tally, or one player's part of the whole game."""

from collections.abc import Callable, Iterable
from typing import Any

from scorecards.dice import Dice, agreed
from scorecards.errors import InvalidScore, ScorecardError
from scorecards.games.game import TallyGame
from scorecards.sheet import Event, Sheet, Turn

_SIGN = {"scored": 1, "undone": -1}


class Tally:
    """It keeps no list of scores, so a long one is as small as a new one."""

    finished = rolled = False
    dice: Dice | None = None

    def __init__(self, game: TallyGame) -> None:
        self.game = game
        self.total = 0

    def apply(self, event: Event) -> None:
        self.total += _SIGN[event["type"]] * event["points"]

    def score(self, box: None, points: int | None, dice: Dice | None) -> Event:
        if dice is not None:
            points = agreed(points, self.game.throw(dice), dice, self.game.name)
            return {"type": "scored", "dice": list(dice), "points": points}
        if points is None:
            raise InvalidScore("give the dice of a throw, or the points of a turn")
        if points % self.game.step:
            raise InvalidScore(f"a turn scores 0 or a multiple of {self.game.step}, not {points}")
        return {"type": "scored", "points": points}

    def undo(self, box: None, newest_first: Iterable[Event]) -> Event:
        undone = 0
        for event in newest_first:
            if event["type"] == "scored" and not undone:
                return event | {"type": "undone"}
            undone -= _SIGN.get(event["type"], 0)
        raise ScorecardError("there is no score to undo")

    def roll(self, hold: Dice, throw: Callable[[int], Dice]) -> list[Event]:
        raise ScorecardError(
            f"a {self.game.name} card with no target is not rolled: register its dice or points"
        )

    def options(self, dice: Dice | None) -> dict[str, int]:
        return {}

    def sheet(self) -> Sheet:
        return Sheet({}, (), 0, 0, self.total, False, None, 0)

    def turn(self) -> Turn:
        return Turn(None, (), 0, 0)

    def dump(self) -> Any:
        return self.total

    def load(self, saved: Any) -> None:
        self.total = saved


class Turns(Tally):
    """The whole game. When it ends depends on the other cards, so that is the table's to say."""

    def __init__(self, game: TallyGame, rolled: bool) -> None:
        super().__init__(game)
        self.rolled = rolled
        self.turns = 0
        self.at_stake = 0

    def apply(self, event: Event) -> None:
        if event["type"] == "rolled":
            self.rolled, self.dice = True, tuple(event["dice"])
            self.at_stake = event["at_stake"]
            return
        super().apply(event)
        self.turns += _SIGN[event["type"]]
        self.dice, self.at_stake = None, 0
        if event["type"] == "undone" and self.rolled:  # It is to bank or throw again.
            self.dice, self.at_stake = tuple(event["dice"]), event.get("made") or event["points"]

    def score(self, box: None, points: int | None, dice: Dice | None) -> Event:
        if not self.rolled:
            event = super().score(box, points, dice)
        elif points is not None or dice is not None:
            raise InvalidScore("this card throws its own dice: roll, then bank")
        elif self.dice is None:
            raise InvalidScore("roll the dice first")
        else:
            event = {"type": "scored", "dice": list(self.dice), "points": self.at_stake}
        if not self.total and 0 < event["points"] < self.game.to_get_in:
            event |= {"points": 0, "made": event["points"]}
        return event

    def undo(self, box: None, newest_first: Iterable[Event]) -> Event:
        if self.dice is not None:
            raise ScorecardError("too late to undo: the dice of the next turn are rolled")
        event = super().undo(box, newest_first)
        if self.rolled and not self.game.throw(tuple(event["dice"])):
            raise ScorecardError("a throw that scored nothing cannot be undone")
        return event

    def roll(self, hold: Dice, throw: Callable[[int], Dice]) -> list[Event]:
        if hold:
            raise InvalidScore("every die that scores is set aside, so there is none to hold")
        if self.turns and not self.rolled:
            raise ScorecardError("this card's scores are typed in, so it cannot be rolled")
        dice = throw(self.turn().to_throw)
        if points := self.game.throw(dice):
            return [{"type": "rolled", "dice": list(dice), "at_stake": self.at_stake + points}]
        return [
            {"type": "rolled", "dice": list(dice), "at_stake": 0},
            {"type": "scored", "dice": list(dice), "points": 0},
        ]

    def sheet(self) -> Sheet:
        can_roll = self.rolled or not self.turns
        return Sheet({}, (), 0, 0, self.total, False, self.dice, int(can_roll))

    def turn(self) -> Turn:
        aside = self.game.scoring_dice(self.dice or ())
        return Turn(self.dice, aside, self.at_stake, len(self.dice or ()) - len(aside) or 5)

    def dump(self) -> Any:
        return [self.total, self.rolled, self.turns, self.at_stake, self.dice]

    def load(self, saved: Any) -> None:
        self.total, self.rolled, self.turns, self.at_stake, self.dice = saved
