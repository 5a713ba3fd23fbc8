"""The stored calls of a tree, kept as one case for each that its target would tell apart."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from supervisor._core import context
from supervisor._core.fit import why_unfit
from supervisor._core.misfits import Misfit
from supervisor._core.spec import Spec
from supervisor._core.values import Values
from supervisor._store import layout

LETTER, STEP = "dead letter", "interrupted call's inner call"


class Call(NamedTuple):
    """As much of one as its target's class must take. Its holder's class reads the values."""

    kind: str
    to: str
    method: str
    shape: tuple[int, tuple[str, ...]] | None  # How many arguments by position, and which by name.
    problem: str = ""  # One that is known without the target's class.


class Calls(dict[Call, Misfit]):
    """Each call's `to` is a listed server or a family. A misfit here has no cause yet."""

    def add(self, holder: str, found: Iterable[tuple[Call, int | None]]) -> None:
        assert context.launch is not None
        counted = set()
        for stored, record in found:
            if call := _routed(stored, context.launch.spec):
                self.merge(call, Misfit(holder, record, "", "", servers=int(call not in counted)))
                counted.add(call)

    def merge(self, call: Call, case: Misfit) -> None:
        self[call] = self[call].plus(case) if call in self else case

    def known_misfits(self) -> Iterator[Misfit]:
        return (self._misfit(call, call.problem) for call in self if call.problem)

    def targets(self) -> set[str]:
        return {call.to for call in self}

    def misfits_for(self, target: str, cls: type) -> Iterator[Misfit]:
        for call in self:
            if call.to == target:
                arguments = call.shape and [[None] * call.shape[0], dict.fromkeys(call.shape[1])]
                if why := why_unfit(cls, Values(cls), call.method, arguments):
                    yield self._misfit(call, why)

    def _misfit(self, call: Call, why: str) -> Misfit:
        cause = f"has {'an' if call.kind[0] == 'i' else 'a'} {call.kind} that does not fit: {why}"
        return self[call]._replace(cause=cause, refuses=call.kind != LETTER)


def _routed(call: Call, tree: Spec) -> Call | None:
    """None if its target is retired: it is to become a dead letter, and is no misfit."""
    path = tree.present_path(call.to)
    if (target := tree.find(path)) is not None and target.kind == "server":
        return call._replace(to=path.rpartition("/")[0] if target.is_member else path)
    if call.kind == STEP:
        return _without_target(call, tree)
    if tree.is_retired(call.to):
        return None
    # The members of a family that is gone are one cause.
    parent = call.to.rpartition("/")[0]
    above = tree.find(parent) if parent else tree
    gone = call.to if above and above.supervises else parent
    problem = (
        f"there is no server at {gone!r}; if it has moved, write formerly={gone!r} on it; "
        f"if it is dropped, write retired=[{gone!r}] on the supervisor"
    )
    return Call(call.kind, "", "", None, problem)


def _without_target(step: Call, tree: Spec) -> Call | None:
    """None if its target was never listed: an inner call may go to an added child too."""
    assert context.launch is not None
    places = layout.read_if_sound(context.launch.settings.directory).places
    parent = step.to.rpartition("/")[0]
    known = (
        old.path for old in places if old.path == (parent if old.kind == "family" else step.to)
    )
    if not (gone := next(known, step.to * tree.is_retired(step.to))):
        return None
    problem = (
        f"{gone!r} is no longer listed; if it has moved, write formerly={gone!r} on it; "
        "otherwise keep it until that call has ended"
    )
    return Call(step.kind, "", "", None, problem)
