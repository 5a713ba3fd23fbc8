"""What `cast`, `cast_after` and `cancel` add to the running call's record."""

import os
from collections.abc import Callable
from typing import Any

from supervisor._core import context
from supervisor._core.context import Address, Target
from supervisor._core.entry import Entry
from supervisor._core.ledger import Fields
from supervisor._core.spec import Spec
from supervisor._serving.instance import Instance
from supervisor._serving.recorder import Recorder
from supervisor.errors import Refusal, TooLarge, suggestion

MAX_UNDELIVERED = 100_000
_NOBODY_COULD_START = (
    "only a listed child or a family's member {}, since nobody could start any other; "
    "{!r} is neither"
)


class Casts:
    def __init__(
        self,
        address: Address,
        spec: Spec,
        instance: Instance,
        recorder: Recorder,
        entry_for: Callable[[str, bool], Entry],
    ) -> None:
        self._address, self._spec, self._instance = address, spec, instance
        self._recorder, self._entry_for = recorder, entry_for
        self.prefix = ""  # Of the running call's ids. A rerun has the same, and so the same ids.
        self._count = 0
        self._last_route: tuple[str, str] | None = None  # It was found good.

    def begin(self, prefix: str) -> None:
        self.prefix, self._count = prefix, 0

    def fix_prefix(self) -> str:
        # Random, and no counter: a server restored from an older copy must use no id again.
        self.prefix = self.prefix or os.urandom(10).hex()
        return self.prefix

    def cast(self, seconds: float | None, method: Any, args: Any, kwargs: Any) -> str:
        self._entry_for("cast()", False)
        path, name = self._resolve(method)
        try:
            arguments = self._instance.values.tag([list(args), kwargs])
        except TypeError as error:
            raise TypeError(
                f"the arguments of a cast of {name}() must be stored: {error}"
            ) from None
        due = {} if seconds is None else {"due": context.now() + seconds}
        return self._add({"to": path, "method": name, "arguments": arguments, **due})

    def cancel(self, timer: str) -> None:
        fields = self._entry_for("cancel()", False).fields
        if any(cast["id"] == timer for cast in fields.get("casts", ())):
            fields["casts"] = [cast for cast in fields["casts"] if cast["id"] != timer]
        elif timer in self._recorder.ledger.outbox:
            self._entry_for("cancel()", True).fields.setdefault("cancelled", []).append(timer)

    def retry(self, letter_id: str) -> None:
        """Runs as a call of its own, as does `discard`."""
        if (letter := self._recorder.ledger.letters.get(letter_id)) is None:
            raise Refusal("this dead letter was retried or discarded already")
        if letter["arguments"] is None:
            raise Refusal("this dead letter cannot be retried: its arguments could not be stored")
        try:
            self._check_route(letter["to"], letter["method"])
        except (TypeError, AttributeError) as error:
            raise Refusal(f"this dead letter cannot be retried: {error}") from None
        self._add({name: letter[name] for name in ("to", "method", "arguments")})
        self.discard(letter_id)

    def discard(self, letter_id: str) -> None:
        if letter_id in self._recorder.ledger.letters:
            self._entry_for("discard()", True).fields["discarded"] = letter_id

    def _add(self, cast: Fields) -> str:
        fields = self._entry_for("cast()", True).fields
        coming = len(fields.get("casts", ())) - len(fields.get("cancelled", ()))
        if len(self._recorder.ledger.outbox) + coming >= MAX_UNDELIVERED:
            raise TooLarge(
                f"{self._address.path!r} has {MAX_UNDELIVERED:,} undelivered casts and timers"
            )
        self._count += 1
        cast_id = f"{self.fix_prefix()}-{self._count}"
        fields.setdefault("casts", []).append({"id": cast_id, **cast})
        return cast_id

    def _resolve(self, method: Any) -> tuple[str, str]:
        target = getattr(method, "target", None)
        if not isinstance(target, Target):
            target = Target(self._address, self._name_of_own(method), on_demand=False)
        if target.address.directory != self._address.directory:
            raise TypeError(f"cannot cast to {target.address.path!r}, which is in another tree")
        if target.on_demand:
            raise TypeError(_NOBODY_COULD_START.format("is cast to", target.address.path))
        self._check_route(target.address.path, target.method)
        return target.address.path, target.method

    def _name_of_own(self, method: Any) -> str:
        server = self._instance.server
        if getattr(method, "__self__", None) is server:
            # Under a decorator, a method's `__name__` need not be the one that it is called by.
            for name in method.__name__, *self._spec.methods:
                if getattr(server, name, None) == method:
                    return str(name)
        raise TypeError(f"cast a method of a proxy or of the server itself, not {method!r:.100}")

    def _check_route(self, path: str, method: str) -> None:
        if (path, method) == self._last_route:
            return
        assert context.launch is not None
        tree = context.launch.spec
        own = tree.find(self._address.path)
        if own is None or own.identity != self._spec.identity:
            raise TypeError(_NOBODY_COULD_START.format("may cast", self._address.path))
        if (target := tree.find(path)) is None:
            raise TypeError(_NOBODY_COULD_START.format("is cast to", path))
        if method not in target.methods:
            nearest = suggestion(method, target.methods)
            raise AttributeError(f"{path!r} has no method {method!r} that may be cast{nearest}")
        self._last_route = path, method
