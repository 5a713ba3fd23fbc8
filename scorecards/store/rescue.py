"""Which of a damaged card's records its rules still allow, once earlier ones are lost."""

from copy import copy

from scorecards.errors import ScorecardError
from scorecards.games.box_card import Boxes
from scorecards.games.card_state import MOVES, Scores, blank_scores
from scorecards.games.greed_card import made_in
from scorecards.games.sheet import Event, score_in
from supervisor.logs import Record


class Referee:
    """The `allow` of `supervisor.repair.plan`, for one card."""

    def __init__(self) -> None:
        self._state: Scores | None = None
        self._after_loss = False
        self._scores: list[Event | None] = []  # A tally's, that stand. None is a lost record.

    def __call__(self, record: Record, lost: int) -> bool:
        self._after_loss |= lost > 0
        self._scores += [None] * lost
        try:
            return all(map(self._take, record.events))
        except (ScorecardError, LookupError, TypeError):
            return not self._after_loss  # What no loss explains is not for a repair to drop.

    def _take(self, event: Event) -> bool:
        state = self._state
        if state is None:
            self._state = blank_scores(event)
            return True
        if event["type"] not in MOVES:
            return True
        if not isinstance(state, Boxes):
            return event["type"] == "rolled" or self._fits_tally(event)
        if self._after_loss and not _fits_boxes(state, event):
            return False
        state.apply(event)
        return True

    def _fits_tally(self, event: Event) -> bool:
        if event["type"] == "scored":
            self._scores.append(event)
            return True
        # An undo or a correction of a lost score must not hit another.
        if event["type"] == "corrected":
            at = [at for at, score in enumerate(self._scores) if score][event["turn"] - 1]
            is_meant = _is_same(self._scores[at], event["was"])
            if is_meant:
                self._scores[at] = event
            return is_meant or not self._after_loss
        if self._scores[-1] and not _is_same(self._scores[-1], event):
            return not self._after_loss
        return self._scores.pop() is not None


def _is_same(score: Event | None, other: Event) -> bool:
    """A correction of an earlier turn may have changed whether this one counts."""
    return bool(
        score and (made_in(score), score.get("dice")) == (made_in(other), other.get("dice"))
    )


def _fits_boxes(state: Boxes, event: Event) -> bool:
    if event["type"] == "rolled":
        return state.rolls_left > 0 and not state.finished
    if event["type"] == "undone":
        return score_in(event) in map(score_in, state.standing)
    dice = tuple(event["dice"]) if "dice" in event else None
    if event["type"] == "corrected":
        again = state.correct(event["category"], event["points"], dice, ())
        return again.get("bonus") == event.get("bonus")
    typed_in = copy(state)  # A score holds its dice, so it stands without the rolls that gave them.
    typed_in.rolled = False
    again = typed_in.score(event["category"], event["points"], dice)
    return again.get("bonus") == event.get("bonus")
