"""The rules of a Greed card: a plain tally, or one player's part of the whole game."""

from collections.abc import Callable, Iterable
from typing import Any

from scorecards.errors import InvalidScore, ScorecardError
from scorecards.games.dice import Dice, agreed
from scorecards.games.game import TallyGame
from scorecards.games.sheet import Event, Sheet, Turn, score_in

_SIGN = {"scored": 1, "undone": -1}


class Tally:
    """It keeps no list of scores, so a long one is as small as a new one."""

    finished = rolled = False
    dice: Dice | None = None

    def __init__(self, game: TallyGame) -> None:
        self.game = game
        self.total = self.turns = 0

    def apply(self, event: Event) -> None:
        if event["type"] == "corrected":
            self.total += event["points"] - event["was"]["points"]
        else:
            sign = _SIGN[event["type"]]
            self.total += sign * event["points"]
            self.turns += sign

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
        if not self.turns:
            raise ScorecardError("there is no score to undo")
        return {"type": "undone"} | score_in(self._find(self.turns, newest_first))

    def correct(
        self, turn: int, points: int | None, dice: Dice | None, newest_first: Iterable[Event]
    ) -> Event:
        if not 0 < turn <= self.turns:
            valid = {0: "none is written yet", 1: "only turn 1 is written"}
            there = valid.get(self.turns, f"turns 1 to {self.turns} are written")
            raise ScorecardError(f"there is no turn {turn} to correct; {there}")
        was = score_in(self._find(turn, newest_first))
        return Tally.score(self, None, points, dice) | {
            "type": "corrected",
            "turn": turn,
            "was": was,
        }

    def in_order(self, newest_first: Iterable[Event]) -> list[Event]:
        """The scores that stand, oldest first."""
        standing: list[Event] = []
        for event in reversed(list(newest_first)):
            if event["type"] == "scored":
                standing.append(event)
            elif event["type"] == "undone":
                standing.pop()
            elif event["type"] == "corrected":
                standing[event["turn"] - 1] = event
        return standing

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
        return [self.total, self.turns]

    def load(self, saved: Any) -> None:
        self.total, self.turns = saved

    def _find(self, turn: int, newest_first: Iterable[Event]) -> Event:
        """The score that stands as this turn. It reads no further back than it must."""
        turns = self.turns  # As they were just after the event at hand.
        for event in newest_first:
            if turn == (turns if event["type"] == "scored" else event.get("turn")):
                return event
            turns -= _SIGN.get(event["type"], 0)
        raise LookupError(turn)


class Turns(Tally):
    """The whole game. When it ends depends on the other cards, so that is the table's to say."""

    def __init__(self, game: TallyGame, rolled: bool) -> None:
        super().__init__(game)
        self.rolled = rolled
        self.standing: list[Event] = []  # As they count now.
        self.at_stake = 0

    def apply(self, event: Event) -> None:
        self.dice, self.at_stake = None, 0
        match event["type"]:
            case "rolled":
                self.rolled, self.dice = True, tuple(event["dice"])
                self.at_stake = event["at_stake"]
            case "scored":
                self.standing.append(event)
                self.total += event["points"]
            case "undone":
                self.total -= self.standing.pop()["points"]
                if self.rolled:  # It is to bank or throw again.
                    self.dice, self.at_stake = tuple(event["dice"]), made_in(event)
            case "corrected":
                self.standing = self._with(event["turn"], event)
                self.total = sum(score["points"] for score in self.standing)
        self.turns = len(self.standing)

    def score(self, box: None, points: int | None, dice: Dice | None) -> Event:
        if not self.rolled:
            event = super().score(box, points, dice)
        elif points is not None or dice is not None:
            raise InvalidScore("this card throws its own dice: roll, then bank")
        elif self.dice is None:
            raise InvalidScore("roll the dice first")
        else:
            event = {"type": "scored", "dice": list(self.dice), "points": self.at_stake}
        return event | self._counted(event["points"], self.total)

    def correct(
        self, turn: int, points: int | None, dice: Dice | None, newest_first: Iterable[Event]
    ) -> Event:
        event = super().correct(turn, points, dice, newest_first)
        return event | self._with(turn, event)[turn - 1]

    def counted_with(self, turn: int, points: int | None, dice: Dice | None) -> list[int]:
        """The points of each turn, if this one were so. It may be the next."""
        score = {"points": self.at_stake} if self.rolled else super().score(None, points, dice)
        return [score["points"] for score in self._with(turn, score)]

    def in_order(self, newest_first: Iterable[Event]) -> list[Event]:
        return self.standing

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
        return [self.total, self.rolled, self.standing, self.at_stake, self.dice]

    def load(self, saved: Any) -> None:
        self.total, self.rolled, self.standing, self.at_stake, self.dice = saved
        self.turns = len(self.standing)

    def _find(self, turn: int, newest_first: Iterable[Event]) -> Event:
        return self.standing[turn - 1]

    def _counted(self, made: int, total: int) -> Event:
        """What a turn comes to for one who has this total."""
        is_out = not total and 0 < made < self.game.to_get_in
        return {"points": 0, "made": made} if is_out else {"points": made}

    def _with(self, turn: int, score: Event) -> list[Event]:
        """The turns with this one replaced. It may change when the player got in."""
        found = self.standing[: turn - 1]
        total = sum(earlier["points"] for earlier in found)
        for later in score, *self.standing[turn:]:
            dice = {"dice": later["dice"]} if "dice" in later else {}
            found.append(dice | self._counted(made_in(later), total))
            total += found[-1]["points"]
        return found


def made_in(score: Event) -> int:
    """A turn's points, whether or not they got the player in."""
    return int(score.get("made") or score["points"])
