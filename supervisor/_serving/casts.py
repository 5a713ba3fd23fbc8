"""What `cast`, `cast_after`, `cast_at` and `cancel` add to the running call's record."""

import os
from typing import Any

from supervisor._core import context, letters
from supervisor._core.context import Address, Target
from supervisor._core.records import Fields
from supervisor._core.spec import Spec
from supervisor._os import clock, ids
from supervisor._serving import moves
from supervisor._serving.job import Job
from supervisor._serving.journal import Journal
from supervisor._serving.replay import Replayer
from supervisor._store import paths
from supervisor.errors import Refusal, TooLarge, suggestion

MAX_UNDELIVERED = 100_000
_NOBODY_COULD_START = (
    "only a listed child or a family's member {}, since nobody could start any other; "
    "{!r} is neither"
)
_UNKNOWN = (
    "it may be half done, and what it did was not noted in full. "
    "Check the servers that it calls, finish it by hand, and discard it"
)


class Casts:
    def __init__(self, address: Address, spec: Spec, replayer: Replayer, journal: Journal) -> None:
        self._address, self._spec, self._replayer, self._journal = address, spec, replayer, journal
        self._last_route: tuple[str, str] | None = None  # It was found good.

    def cast(self, job: Job, due: float | None, method: Any, args: Any, kwargs: Any) -> str:
        path, name = self._resolve(method)
        try:
            arguments = self._replayer.values.tag([list(args), kwargs])
        except TypeError as error:
            raise TypeError(
                f"the arguments of a cast of {name}() must be stored: {error}"
            ) from None
        # Never in the past, as a sender's casts come due in the order in which they are delivered.
        when = {} if due is None else {"due": max(due, clock.now())}
        cast_id = f"{job.fix_cast_prefix()}-{job.casts_made + 1}"
        self._add(job, {"id": cast_id, "to": path, "method": name, "arguments": arguments, **when})
        job.casts_made += 1
        return cast_id

    def cancel(self, job: Job, timer: str) -> None:
        fields = job.draft.fields if job.draft else {}
        if any(cast["id"] == timer for cast in fields.get("casts", ())):
            fields["casts"] = [cast for cast in fields["casts"] if cast["id"] != timer]
        elif timer in self._journal.bookkeeping.outbox:
            job.draft_for_effect().fields.setdefault("cancelled", []).append(timer)

    def retry(self, job: Job, letter_id: str) -> None:
        """Send a failed cast again. Under its id, so that its target knows how far it got."""
        if (letter := self._journal.bookkeeping.letters.get(letter_id)) is None:
            raise Refusal("this dead letter was retried or discarded already")
        if why := self._why_not_again(letter):
            raise Refusal(f"this dead letter cannot be retried: {why}")
        self._add(job, letters.call_of(letter) | {"attempt": ids.random_hex(12)})
        self.discard(job, letter_id)

    def discard(self, job: Job, letter_id: str) -> None:
        if letter := self._journal.bookkeeping.letters.get(letter_id):
            job.draft_for_effect().fields["discarded"] = letter_id
            self.cancel(job, letter.get("timer", ""))

    def _why_not_again(self, letter: Fields) -> str:
        if letter["arguments"] is None:
            return "its arguments could not be stored"
        if "resume" in letter:
            return "its arguments can no longer be read"
        path = moves.present_path(letter["to"])
        if moves.is_retired(path):
            return f"{path!r} is retired"
        try:
            self._check_route(path, letter["method"])
        except (TypeError, AttributeError) as error:
            return str(error)
        if "done" in letter:
            return ""
        # It is of format 2. A server that has never called another has no file of pending calls.
        target = context.launch and context.launch.spec.find(path)
        assert target is not None
        log = f"{self._address.directory}/{paths.log_of(path, target.log)}"
        is_cast = letter["to"] != letter["holder"] or letter["from"] == letter["holder"]
        return "" if is_cast and not os.path.exists(paths.companion(log, "pending")) else _UNKNOWN

    def _add(self, job: Job, cast: Fields) -> None:
        fields = job.draft_for_effect().fields
        coming = len(fields.get("casts", ())) - len(fields.get("cancelled", ()))
        if len(self._journal.bookkeeping.outbox) + coming >= MAX_UNDELIVERED:
            raise TooLarge(
                f"{self._address.path!r} has {MAX_UNDELIVERED:,} undelivered casts and timers"
            )
        fields.setdefault("casts", []).append(cast)

    def _resolve(self, method: Any) -> tuple[str, str]:
        target = getattr(method, "target", None)
        if not isinstance(target, Target):
            target = Target(self._address, self._name_of_own(method), on_demand=False)
        if target.address.directory != self._address.directory:
            raise TypeError(f"cannot cast to {target.address.path!r}, which is in another tree")
        if target.on_demand:
            raise TypeError(_NOBODY_COULD_START.format("is cast to", target.address.path))
        path = target.address.path
        if (path, target.method) != self._last_route:
            self._check_route(path := moves.present_path(path), target.method)
        return path, target.method

    def _name_of_own(self, method: Any) -> str:
        server = self._replayer.server
        if getattr(method, "__self__", None) is server:
            # Under a decorator, a method's `__name__` need not be the one that it is called by.
            for name in method.__name__, *self._spec.methods:
                if getattr(server, name, None) == method:
                    return str(name)
        raise TypeError(f"cast a method of a proxy or of the server itself, not {method!r:.100}")

    def _check_route(self, path: str, method: str) -> None:
        assert context.launch is not None
        tree = context.launch.spec
        own = tree.find(self._address.path)
        if own is None or own.identity != self._spec.identity:
            raise TypeError(_NOBODY_COULD_START.format("may cast", self._address.path))
        if (target := tree.find(path)) is None:
            if tree.is_retired(path):
                return  # It becomes a dead letter.
            raise TypeError(_NOBODY_COULD_START.format("is cast to", path))
        if method not in target.methods and method not in dict(target.renamed):
            nearest = suggestion(method, target.methods)
            raise AttributeError(f"{path!r} has no method {method!r} that may be cast{nearest}")
        self._last_route = path, method
