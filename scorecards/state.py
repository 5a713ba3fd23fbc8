"""A card's state, and the rules for changing it. Pure: moves come in, events go out."""

from collections.abc import Callable, Iterable
from typing import Any

from scorecards.dice import Dice, spell
from scorecards.errors import AlreadyTaken, InvalidScore, ScorecardError
from scorecards.games import GAMES
from scorecards.games.game import FIVE_ALIKE, UPPER, UPPER_TARGET, BoxGame, Scores, TallyGame
from scorecards.sheet import Event, Sheet

ROLLS = 3
_SIGN = {"scored": 1, "undone": -1}


class Tally:
    """A Greed card. It keeps no list of scores, so a long one is as small as a new one."""

    finished = rolled = False

    def __init__(self, game: TallyGame) -> None:
        self.game = game
        self.total = 0

    def apply(self, event: Event) -> None:
        self.total += _SIGN[event["type"]] * event["points"]

    def score(self, box: None, points: int | None, dice: Dice | None) -> Event:
        if dice is not None:
            points = _agreed(points, self.game.throw(dice), dice, self.game.name)
            return {"type": "scored", "dice": dice, "points": points}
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
            undone += 1 if event["type"] == "undone" else -1
        raise ScorecardError("there is no score to undo")

    def roll(self, hold: Dice, throw: Callable[[int], Dice]) -> Event:
        raise ScorecardError(f"a {self.game.name} card is not rolled: register its dice or points")

    def options(self, dice: Dice | None) -> dict[str, int]:
        return {}

    def sheet(self) -> Sheet:
        return Sheet({}, (), 0, 0, self.total, False, None, 0)

    def dump(self) -> Any:
        return self.total

    def load(self, saved: Any) -> None:
        self.total = saved


class Boxes:
    """A Yatzy or Yahtzee card."""

    def __init__(self, game: BoxGame, upper_bonus: bool, joker: str | None) -> None:
        self.game, self.has_upper_bonus, self.joker = game, upper_bonus, joker
        self.standing: list[Event] = []  # The scores not undone, oldest first.
        self.rolled = False
        self.dice: Dice | None = None
        self.rolls_left = ROLLS
        self._add_up()

    @property
    def finished(self) -> bool:
        return len(self.taken) == len(self.game.boxes)

    def apply(self, event: Event) -> None:
        match event["type"]:
            case "rolled":
                self.rolled, self.dice = True, tuple(event["dice"])
                self.rolls_left -= 1
            case "scored":
                self.standing.append(event)
                self.dice, self.rolls_left = None, ROLLS
            case "undone":
                self.standing = self._without(event["category"])
                if self.rolled:
                    self.dice, self.rolls_left = tuple(event["dice"]), 0
            case unknown:
                raise KeyError(unknown)
        self._add_up()

    def score(self, box: str, points: int | None, dice: Dice | None) -> Event:
        if box in self.taken:
            raise AlreadyTaken(f"{box} is already taken, with {self.taken[box]} points")
        if self.rolled:
            if points is not None or dice is not None:
                raise InvalidScore("this card rolls its own dice: roll, then give just the box")
            if self.dice is None:
                raise InvalidScore("roll the dice first")
            dice = self.dice
        elif dice is None:
            if points is None:
                raise InvalidScore(
                    f"give dice or points for {box}" + ", or roll first" * (not self.standing)
                )
            dice = self._dice_behind(box, points)
        event: Event = {"type": "scored", "category": box, "points": points}
        if dice is not None:
            earned = self.game.points(box, dice, self.taken, self.joker)
            if earned is None:
                raise InvalidScore(self._joker_rule(box, dice))
            event |= {"points": _agreed(points, earned, dice, box), "dice": dice}
            if bonus := self.game.bonus(dice, self.taken):
                event["bonus"] = bonus
        return event

    def undo(self, box: str | None, newest_first: Iterable[Event]) -> Event:
        if box is not None and box not in self.taken:
            raise ScorecardError(f"there is no score in {box} to undo")
        if not self.standing:
            raise ScorecardError("there is no score to undo")
        last = self.standing[-1]["category"]
        box = box or last
        if self.dice is not None:
            raise ScorecardError("too late to undo: the dice of the next turn are rolled")
        if self.rolled and box != last:
            raise ScorecardError(f"a rolled card can undo only its last score, which is {last}")
        self._check_nothing_rests_on(box)
        return next(e for e in self.standing if e["category"] == box) | {"type": "undone"}

    def roll(self, hold: Dice, throw: Callable[[int], Dice]) -> Event:
        """`throw` gives that many new dice. Held dice keep their places."""
        if self.finished:
            raise ScorecardError("the card is finished")
        if self.standing and not self.rolled:
            raise ScorecardError("this card's scores are typed in, so it cannot be rolled")
        if not self.rolls_left:
            raise ScorecardError("no rolls are left in this turn: choose a box")
        if hold and self.dice is None:
            raise InvalidScore("there are no dice to hold before the first roll of a turn")
        kept, wanted = [], list(hold)
        for face in self.dice or (0,) * 5:
            kept.append(wanted.pop(wanted.index(face)) if face in wanted else 0)
        if wanted:
            raise InvalidScore(f"cannot hold {spell(hold)}: the dice are {spell(self.dice or ())}")
        new = iter(throw(kept.count(0)))
        return {"type": "rolled", "dice": [face or next(new) for face in kept], "held": hold}

    def options(self, dice: Dice | None) -> dict[str, int]:
        dice = dice or self.dice
        if dice is None:
            raise InvalidScore("give the dice, or roll first")
        found = {box: self.game.points(box, dice, self.taken, self.joker) for box in self._open()}
        return {box: points for box, points in found.items() if points is not None}

    def sheet(self) -> Sheet:
        can_roll = not self.finished and (self.rolled or not self.standing)
        return Sheet(
            {box: self.taken[box] for box in self.game.boxes if box in self.taken},
            self._open(),
            self.upper_bonus,
            self.yahtzee_bonus,
            self.total,
            self.finished,
            self.dice,
            self.rolls_left if can_roll else 0,
        )

    def dump(self) -> Any:
        return [self.standing, self.rolled, list(self.dice or ()), self.rolls_left]

    def load(self, saved: Any) -> None:
        self.standing, self.rolled, dice, self.rolls_left = saved
        self.dice = tuple(dice) or None
        self._add_up()

    def _add_up(self) -> None:
        self.taken: Scores = {event["category"]: event["points"] for event in self.standing}
        reached = sum([self.taken.get(box, 0) for box in UPPER]) >= UPPER_TARGET
        self.upper_bonus = self.game.upper_bonus if reached and self.has_upper_bonus else 0
        self.yahtzee_bonus = sum([event.get("bonus", 0) for event in self.standing])
        self.total = sum(self.taken.values()) + self.upper_bonus + self.yahtzee_bonus

    def _open(self) -> tuple[str, ...]:
        return tuple(box for box in self.game.boxes if box not in self.taken)

    def _without(self, box: str) -> list[Event]:
        return [event for event in self.standing if event["category"] != box]

    def _dice_behind(self, box: str, points: int) -> Dice | None:
        """Check points given without dice. Returns the roll, if only one can give them."""
        ordinary = self.game.ordinary_points(box)
        if points in ordinary:
            return None
        extra = {roll: self.game.points(box, roll, self.taken, self.joker) for roll in FIVE_ALIKE}
        if rolls := [roll for roll in extra if extra[roll] == points]:
            return rolls[0] if len(rolls) == 1 else None
        for roll in extra:
            if self.game.boxes[box](roll) == points:
                raise InvalidScore(
                    f"only five alike gives {points}, and {self._joker_rule(box, roll)}"
                )
        valid = sorted(ordinary | {points for points in extra.values() if points is not None})
        raise InvalidScore(f"no roll gives {points} in {box}; it takes {_listing(valid)}")

    def _joker_rule(self, box: str, dice: Dice) -> str:
        allowed = _listing(list(self.options(dice)))
        return f"the joker rule puts {spell(dice)} in {allowed}, not in {box}"

    def _check_nothing_rests_on(self, box: str) -> None:
        """Play the later scores again without the box: each must come out as it did."""
        taken: dict[str, int] = {}
        is_later = False
        for event in self.standing:
            other, points = event["category"], event["points"]
            if other == box:
                is_later = True
                continue
            if is_later and "dice" in event:
                dice = tuple(event["dice"])
                if self.game.bonus(dice, taken) != event.get("bonus", 0):
                    raise ScorecardError(_rests("Yahtzee bonus", other, box))
                if self.game.points(other, dice, taken, self.joker) != points:
                    raise ScorecardError(_rests("joker", other, box))
            taken[other] = points


State = Tally | Boxes


def new_state(opening: Event) -> State:
    game = GAMES[opening["game"]]
    if isinstance(game, TallyGame):
        return Tally(game)
    return Boxes(game, opening["upper_bonus"], opening["joker"])


def _agreed(points: int | None, earned: int, dice: Dice, where: str) -> int:
    if points is not None and points != earned:
        raise InvalidScore(f"{spell(dice)} gives {earned} in {where}, not {points}")
    return earned


def _rests(what: str, later: str, box: str) -> str:
    return f"cannot undo {box}: the {what} in {later} depended on it, so undo {later} first"


def _listing(items: list[Any]) -> str:
    if len(items) > 6 and isinstance(items[1], int) and items[-1] - items[1] == len(items) - 2:
        run_starts = 0 if items[1] - items[0] == 1 else 1
        items = [*items[:run_starts], f"{items[run_starts]} to {items[-1]}"]
    *most, last = map(str, items)
    return f"{', '.join(most)} or {last}" if most else last
