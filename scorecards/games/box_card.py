"""The rules of a Yatzy or Yahtzee card. Moves come in, and events go out."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from scorecards.errors import AlreadyTaken, InvalidScore, ScorecardError
from scorecards.games.dice import Dice, agreed, spell
from scorecards.games.game import FIVE_ALIKE, UPPER, UPPER_TARGET, BoxGame
from scorecards.games.sheet import Event, Sheet, Turn, score_in

ROLLS = 3


class Boxes:
    """A Yatzy or Yahtzee card."""

    def __init__(
        self, game: BoxGame, upper_bonus: bool, joker: str | None, rolled: bool = False
    ) -> None:
        self.game, self.has_upper_bonus, self.joker = game, upper_bonus, joker
        self.standing: list[Event] = []  # The scores not undone, oldest first.
        self.rolled = rolled
        self.dice: Dice | None = None
        self.held: Dice = ()
        self.rolls_left = ROLLS
        self.before_score: tuple[Dice, int] = (), 0  # `held` and `rolls_left`, for an undo.
        self._add_up()

    @property
    def finished(self) -> bool:
        return len(self.taken) == len(self.game.boxes)

    @property
    def upper_bonus(self) -> int:
        return self.game.upper_bonus if self.has_upper_bonus and self.upper >= UPPER_TARGET else 0

    @property
    def total(self) -> int:
        return self.points + self.upper_bonus + self.yahtzee_bonus

    def apply(self, event: Event) -> None:
        match event["type"]:
            case "rolled":
                self.rolled, self.dice = True, tuple(event["dice"])
                self.held, self.rolls_left = tuple(event["held"]), self.rolls_left - 1
            case "scored":
                self.standing.append(event)
                self._count(event)
                self.before_score = self.held, self.rolls_left if self.dice else 0
                self.dice, self.held, self.rolls_left = None, (), ROLLS
            case "undone":
                self.standing = self._without(event["category"])
                self._add_up()
                if self.rolled:
                    self.dice, (self.held, self.rolls_left) = (
                        tuple(event["dice"]),
                        self.before_score,
                    )
            case "corrected":
                self.standing[self._index(event["category"])] = event
                self._add_up()
            case unknown:
                raise KeyError(unknown)

    def score(self, box: str, points: int | None, dice: Dice | None) -> Event:
        if box in self.taken:
            taken = f"{box} is already taken, with {self.taken[box]} points"
            raise AlreadyTaken(taken + self._extra_yahtzee(box, dice or self.dice))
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
            event |= {"points": agreed(points, earned, dice, box), "dice": list(dice)}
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
        self._check_later_scores(box, None)
        return {"type": "undone"} | score_in(self.standing[self._index(box)])

    def correct(
        self, box: str, points: int | None, dice: Dice | None, newest_first: Iterable[Event]
    ) -> Event:
        """The new score must fit the card as it was when the old one was written."""
        if box not in self.taken:
            filled = f"; there is one in {_listing(list(self.taken))}" if self.taken else ""
            raise ScorecardError(f"there is no score in {box} to correct{filled}")
        if points is None and dice is None:
            raise InvalidScore(f"give the right dice or points for {box}")
        then, at = Boxes(self.game, self.has_upper_bonus, self.joker), self._index(box)
        then.standing = self.standing[:at]
        then._add_up()
        score = then.score(box, points, dice)
        self._check_later_scores(box, score["points"])
        return score | {"type": "corrected", "was": score_in(self.standing[at])}

    def in_order(self, newest_first: Iterable[Event]) -> list[Event]:
        return self.standing

    def roll(self, hold: Dice, throw: Callable[[int], Dice]) -> list[Event]:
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
        dice = [face or next(new) for face in kept]
        return [{"type": "rolled", "dice": dice, "held": list(hold)}]

    def options(self, dice: Dice | None) -> dict[str, int]:
        dice = dice or self.dice
        if dice is None:
            raise InvalidScore("give the dice, or roll first")
        found = {box: self.game.points(box, dice, self.taken, self.joker) for box in self._open()}
        return {box: points for box, points in found.items() if points is not None}

    def legal_points(self, box: str) -> tuple[int, ...]:
        """Those that need no dice. For a box that is taken, as the card was just before."""
        taken: Iterable[tuple[str, int]] = ()
        if self.game.jokers and "yahtzee" in self.taken:  # Only then do the other boxes matter.
            before = self.standing[: self._index(box)] if box in self.taken else self.standing
            taken = ((event["category"], event["points"]) for event in before)
        return _legal_points(self.game, box, self.joker, frozenset(taken))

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

    def turn(self) -> Turn:
        return Turn(self.dice, self.held, 0, 0)

    def dump(self) -> Any:
        return [
            self.standing,
            self.rolled,
            self.dice,
            self.held,
            self.rolls_left,
            self.before_score,
        ]

    def load(self, saved: Any) -> None:
        self.standing, self.rolled, self.dice, self.held, self.rolls_left, self.before_score = saved
        self._add_up()

    def _extra_yahtzee(self, box: str, dice: Dice | None) -> str:
        """Where five alike may go instead, as the end of a message."""
        bonus = self.game.bonus(FIVE_ALIKE[0], self.taken)
        earns = f", and earns a bonus of {bonus}" if bonus else ""
        if not self.game.jokers or "yahtzee" not in self.taken or self.finished:
            return ""
        if dice in FIVE_ALIKE:
            return f"; {spell(dice)} goes in {_listing(list(self.options(dice)))}{earns}"
        return f"; another Yahtzee goes in another box, as dice{earns}" * (box == "yahtzee")

    def _add_up(self) -> None:
        self.taken: dict[str, int] = {}
        self.points = self.upper = self.yahtzee_bonus = 0
        for event in self.standing:
            self._count(event)

    def _count(self, score: Event) -> None:
        box, points = score["category"], score["points"]
        gain = points - self.taken.get(box, 0)  # A repair that lost an undo leaves a box twice.
        self.taken[box] = points
        self.points += gain
        if box in UPPER:
            self.upper += gain
        if "bonus" in score:
            self.yahtzee_bonus += score["bonus"]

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
        valid = list(self.legal_points(box))
        raise InvalidScore(f"no roll gives {points} in {box}; it takes {_listing(valid)}")

    def _joker_rule(self, box: str, dice: Dice) -> str:
        allowed = _listing(list(self.options(dice)))
        return f"the joker rule puts {spell(dice)} in {allowed}, not in {box}"

    def _index(self, box: str) -> int:
        """The last, as a repair that lost an undo leaves a box twice."""
        return {event["category"]: at for at, event in enumerate(self.standing)}[box]

    def _check_later_scores(self, box: str, points: int | None) -> None:
        """With these points in the box, or none, each later score must come out as it did."""
        at = self._index(box)
        taken = {e["category"]: e["points"] for e in self.standing[:at] if e["category"] != box}
        taken |= {} if points is None else {box: points}
        for event in self.standing[at + 1 :]:
            other, dice = event["category"], tuple(event.get("dice", ()))
            if dice and self.game.bonus(dice, taken) != event.get("bonus", 0):
                what = "Yahtzee bonus"
            elif dice and self.game.points(other, dice, taken, self.joker) != event["points"]:
                what = "joker"
            else:
                taken[other] = event["points"]
                continue
            raise ScorecardError(
                f"cannot {'undo' if points is None else 'correct'} {box}: "
                f"the {what} in {other} depended on it, so undo {other} first"
            )


@lru_cache(1024)
def _legal_points(
    game: BoxGame, box: str, joker: str | None, taken: frozenset[tuple[str, int]]
) -> tuple[int, ...]:
    extra = (game.points(box, roll, dict(taken), joker) for roll in FIVE_ALIKE)
    return tuple(sorted(game.ordinary_points(box).union(n for n in extra if n is not None)))


def _listing(items: list[Any]) -> str:
    if len(items) > 6 and isinstance(items[1], int) and items[-1] - items[1] == len(items) - 2:
        run_starts = 0 if items[1] - items[0] == 1 else 1
        items = [*items[:run_starts], f"{items[run_starts]} to {items[-1]}"]
    *most, last = map(str, items)
    return f"{', '.join(most)} or {last}" if most else last
