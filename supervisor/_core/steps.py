"""The inner calls that one call has made, and how a rerun of it is matched against them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

UNSENT = 1 << 62  # Past the end of any log.
FUNCTION = "step "  # How the method begins, of a step that runs a plain function.


class Answer(NamedTuple):
    """What came of an inner call."""

    took_effect: bool | None  # None: it ended in an error that leaves this open.
    kind: Literal["value", "error", "unstored", "unheard"]
    data: Any  # Tagged JSON; or, of what could not be stored, a digest.
    is_final: bool = True  # If not, it may yet be finished under its id.


class Step(NamedTuple):
    id: str
    directory: str  # Empty for the server's own tree, which may be moved or copied.
    path: str  # Empty for a function, and for an order to a supervisor.
    method: str
    arguments: str  # A digest, or their tagged JSON. Empty if any will do.
    since: int = 0  # How far the target's log reached when it was sent.
    number: int = 0  # The order in which the calls of all threads began.
    ended: int = 0  # The number of the first that began after its answer.
    is_shared: bool = False  # Its thread is older than the outer call, and may work for another.
    # Of a thread's call, which is looked for in the whole log: how far that reached when the call
    # was first sent, or `UNSENT`. A cut up to there has not taken its record.
    reached: int = 0
    answer: Answer | None = None  # None: it may have been sent, and nothing more is known.

    @classmethod
    def from_json(cls, data: list[Any]) -> "Step":
        *fields, answer = data
        return cls(*fields)._replace(answer=answer and Answer(*answer))

    @property
    def took_effect(self) -> bool | None:
        """None if that is not known."""
        return self.answer.took_effect if self.answer else None

    @property
    def may_have_effect(self) -> bool:
        return self.took_effect is not False

    @property
    def is_open(self) -> bool:
        return self.may_have_effect and not (self.answer and self.answer.is_final)

    @property
    def is_function(self) -> bool:
        return not self.path and self.method.startswith(FUNCTION)

    def is_like(self, other: "Step") -> bool:
        return self[1:4] == other[1:4] and other.arguments in (self.arguments, "")

    def __str__(self) -> str:
        return f"{self.method}() on {self.path!r}" if self.path else self.method


class Steps:
    """In the order made. Those before `place` are behind the run that is under way."""

    BY_THREAD = -1  # In place of a position: other threads' calls have no order.

    def __init__(self, saved: Any = ((), ())) -> None:
        in_order, by_threads = (list(map(Step.from_json, steps)) for steps in saved)
        self.steps = in_order
        self.by_threads = {step.id: step for step in by_threads}
        self.place = 0
        self.next_number = 1 + max((step.number for step in self._all()), default=0)

    def save(self) -> Any:
        """As data for JSON."""
        return [self.steps, list(self.by_threads.values())]

    def took_effect(self, apart_from: str = "") -> bool:
        """Whether any may have."""
        return any(step.may_have_effect and step.id != apart_from for step in self._all())

    def done(self) -> list[list[str]]:
        """The target and the method of each that is known to have taken effect."""
        return [[step.path, step.method] for step in self._all() if step.took_effect]

    def to_meet_again(self) -> list[Step]:
        """The calls to this tree's servers that a rerun may not leave out."""
        own = (step for step in self._all() if step.path and not step.directory)
        return [step for step in own if step.may_have_effect and not step.is_shared]

    def put(self, at: int, step: Step) -> None:
        """Add a step, or say more about the one that is there."""
        self.next_number = max(self.next_number, step.number + 1)
        if at == self.BY_THREAD:
            self.by_threads[step.id] = step
            return
        is_known = at < len(self.steps) and self.steps[at].id == step.id
        self.steps[at : at + is_known] = [step]
        if step.took_effect and self.next_effect(at + 1) is None:
            del self.steps[at + 1 :]  # These reads were made before it, and are out of date.

    def is_passed(self, step: Step) -> bool:
        """Whether the method went on past it to another effect.

        If it failed, the method may have caught that and made up for it, so its error must stand.
        """
        later = max(step.ended, step.number + 1)
        return any(other.may_have_effect and other.number >= later for other in self._all())

    def passed_failures(self) -> list[Step]:
        failed = (step for step in self._all() if step.answer and not step.answer.is_final)
        return list(filter(self.is_passed, failed))

    def reopen(self, by_hand: bool) -> None:
        """For a call that is resumed: keep only what it must meet again."""
        by_threads = [self._reopened(step) for step in self.by_threads.values()]
        while self.steps and (last := self._reopened(self.steps[-1])) is None:
            self.steps.pop()
        if by_hand and self.steps and last and last.is_function and last.answer and last.is_open:
            # A function that raised may have worked, so only an operator may change its arguments.
            last = last._replace(arguments="")
        self.steps[-1:] = [last] if self.steps and last else []
        self.by_threads = {step.id: step for step in by_threads if step}

    def forget_shared(self) -> None:
        self.by_threads = {key: step for key, step in self.by_threads.items() if not step.is_shared}

    def _reopened(self, step: Step) -> Step | None:
        if self.is_passed(step):
            return step
        if step.answer and step.is_open:
            return step._replace(answer=step.answer._replace(kind="unheard", data=None))
        return step if step.may_have_effect else None

    def next_effect(self, start: int | None = None) -> int | None:
        """The next step that a run may not leave out."""
        ahead = range(self.place if start is None else start, len(self.steps))
        return next((at for at in ahead if self.steps[at].may_have_effect), None)

    def find(self, is_wanted: Callable[[Step], bool]) -> int | None:
        """The next such step, if only reads lie before it."""
        for at in range(self.place, len(self.steps)):
            if is_wanted(self.steps[at]):
                return at
            if self.steps[at].may_have_effect:
                break
        return None

    def _all(self) -> list[Step]:
        return [*self.steps, *self.by_threads.values()]
