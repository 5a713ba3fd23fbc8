"""What the gate is asked, and what it finds: each cause once, with a count and one example."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from supervisor._core.spec import Launch
from supervisor.errors import StartError, StartOnDamagedLog

_MOST_CAUSES = 200  # A cause may quote a stored value, and then each server has its own.


class Order(NamedTuple):
    """To the gate's process. If the launch has a `gate_id`, it saves snapshots under that."""

    launch: Launch
    limits: dict[str, float]  # By worker: how long its code may make no progress.


class Misfit(NamedTuple):
    server: str
    record: int | None
    cause: str
    cure: str
    refuses: bool = True  # If not, it is only named.
    cases: int = 1  # The records or calls that have this cause,
    servers: int = 1  # and the logs in which they lie.
    traceback: str = ""
    is_damage: bool = False

    def __str__(self) -> str:
        where = [f"record {self.record}"] * (self.record is not None)
        if self.cases > 1:
            servers = f" in {self.servers:,} servers" * (self.servers > 1)
            where.append(f"{self.cases:,} cases{servers}")
        brackets = f" ({'; '.join(where)})" * bool(where)
        cure = f"; {self.cure}" * bool(self.cure)
        return f"{self.server and repr(self.server)} {self.cause}{brackets}{cure}".lstrip()

    def plus(self, other: "Misfit") -> "Misfit":
        return self._replace(cases=self.cases + other.cases, servers=self.servers + other.servers)


class Tally(dict[object, Misfit]):
    """Misfits, by whatever makes two of them one cause."""

    def add(self, key: object, misfit: Misfit) -> None:
        if key not in self and len(self) >= _MOST_CAUSES:
            key = misfit.refuses
            misfit = misfit._replace(cause=f"{misfit.cause}, among further causes")
        self[key] = self[key].plus(misfit) if key in self else misfit


class Progress(NamedTuple):
    path: str
    logs: int

    def __str__(self) -> str:
        return f"the gate has replayed {self.logs:,} logs, and is at {self.path!r}"


class Verdict(NamedTuple):
    logs: int
    misfits: list[Misfit]
    long_logs: tuple[str, ...] = ()  # See `Launch`.

    @property
    def refusals(self) -> list[Misfit]:
        return [misfit for misfit in self.misfits if misfit.refuses]

    def lines(self) -> list[str]:
        named = (f"note: {misfit}" for misfit in self.misfits if not misfit.refuses)
        return [*map(str, self.refusals), *named]

    def error(self) -> StartError | None:
        if not (refusals := self.refusals):
            return None
        kind = StartOnDamagedLog if refusals[0].is_damage else StartError
        first, *rest = self.lines()
        more = f" (1 of {len(refusals)} causes)" * (len(refusals) > 1)  # Some see one line only.
        return kind("\n".join([first + more, *rest, *_first_traceback(refusals)]))

    def as_json(self) -> dict[str, Any]:
        names = "server", "record", "cause", "cure", "refuses", "cases", "servers"
        misfits = [{name: getattr(misfit, name) for name in names} for misfit in self.misfits]
        return {"fits": not self.refusals, "logs": self.logs, "misfits": misfits}


def _first_traceback(misfits: Iterable[Misfit]) -> list[str]:
    return [misfit.traceback for misfit in misfits if misfit.traceback][:1]
