"""The inner calls that one call has made, and how a rerun of it is matched against them."""

from typing import Any, Literal, NamedTuple


class Outcome(NamedTuple):
    took_effect: bool
    kind: Literal["value", "error", "unstored"]
    data: Any  # Tagged JSON; or, of what could not be stored, a digest.


class Step(NamedTuple):
    id: str
    directory: str  # Empty for the server's own tree, which may be moved or copied.
    path: str  # Empty for an order to a supervisor.
    method: str
    arguments: str  # A digest.
    since: int = 0  # How far the target's log reached when it was sent.
    outcome: Outcome | None = None  # None: it may have been sent, and no answer is known.

    @property
    def may_have_effect(self) -> bool:
        return self.outcome is None or self.outcome.took_effect

    def is_like(self, other: "Step") -> bool:
        return self.is_to(other) and (self.method, self.arguments) == (
            other.method,
            other.arguments,
        )

    def is_to(self, other: "Step") -> bool:
        return (self.directory, self.path) == (other.directory, other.path)

    def __str__(self) -> str:
        return f"{self.method}() on {self.path!r}" if self.path else self.method


class Steps:
    """In the order made. Those before `place` are behind the run that is under way."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.place = 0

    @property
    def took_effect(self) -> bool:
        return any(step.may_have_effect for step in self.steps)

    def put(self, at: int, step: Step) -> None:
        """Add a step, or say more about the one that is there."""
        is_known = at < len(self.steps) and self.steps[at].id == step.id
        self.steps[at : at + is_known] = [step]
        if step.outcome and step.outcome.took_effect and self.next_effect(at + 1) is None:
            del self.steps[at + 1 :]  # These reads were made before it, and are out of date.

    def next_effect(self, start: int | None = None) -> int | None:
        """The next step that a run may not leave out."""
        ahead = range(self.place if start is None else start, len(self.steps))
        return next((at for at in ahead if self.steps[at].may_have_effect), None)

    def find(self, wanted: Step) -> int | None:
        """The next step like this one, if only reads lie before it."""
        for at in range(self.place, len(self.steps)):
            if self.steps[at].is_like(wanted):
                return at
            if self.steps[at].may_have_effect:
                break
        return None
