"""Which of a damaged card's records its rules still allow, once earlier ones are lost."""

from copy import copy

from scorecards.errors import ScorecardError
from scorecards.seat import SEAT_EVENTS
from scorecards.sheet import Event
from scorecards.state import Boxes, State, new_state
from supervisor.logs import Record


class Referee:
    """The `allow` of `supervisor.repair.plan`, for one card."""

    def __init__(self) -> None:
        self._state: State | None = None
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
            self._state = new_state(event)
            return True
        if event["type"] in SEAT_EVENTS:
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
        # An undo of a lost score must not take back an earlier one, even of the same points.
        if self._scores[-1] not in (None, event | {"type": "scored"}):
            return not self._after_loss
        return self._scores.pop() is not None


def _fits_boxes(state: Boxes, event: Event) -> bool:
    if event["type"] == "rolled":
        return state.rolls_left > 0 and not state.finished
    if event["type"] == "undone":
        return event | {"type": "scored"} in state.standing
    typed_in = copy(state)
    typed_in.rolled = (
        False  # A score holds its dice, so it stands without the rolls that gave them.
    )
    dice = tuple(event["dice"]) if "dice" in event else None
    again = typed_in.score(event["category"], event["points"], dice)
    return again.get("bonus") == event.get("bonus")
