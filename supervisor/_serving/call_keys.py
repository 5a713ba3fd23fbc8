"""What a record holds of a call's key, and whether a later call under that key is the same."""

from contextlib import suppress
from typing import Any

from supervisor._core.arguments import spell_by_value, spellings, under_old_names
from supervisor._core.bookkeeping import Bookkeeping
from supervisor._core.messages import Call
from supervisor._core.methods import DISCARD, RETRY
from supervisor._core.records import to_json
from supervisor._serving.replay import Replayer
from supervisor._store.paths import digest
from supervisor.errors import KeyReused

_LONGEST = 1 << 20  # Longer arguments get a digest, which leaves the record's room to its events.


class CallKeys:
    def __init__(self, replayer: Replayer, renamed: dict[str, str]) -> None:
        """`renamed` has each old name of a method, with its present one."""
        self._replayer, self._values, self._renamed = replayer, replayer.values, renamed
        self._signatures: dict[str, Any] = {}

    def present(self, method: str) -> str:
        return self._renamed.get(method, method)

    def field(self, call: Call) -> list[Any] | None:
        """The key's name; and the arguments, or if they cannot be stored, their digest."""
        if call.key is None or call.key == call.id:
            return None if call.key is None else [call.id]
        name = f"{self.present(call.method)} {call.key}"
        if call.args or call.kwargs:  # Or a digest says all, and the log needs no later format.
            with suppress(TypeError):
                stored = self._values.tag([list(call.args), call.kwargs])
                if len(to_json(stored)) <= _LONGEST:
                    return [name, stored]
        return [name, digest(self._spell(call))]

    def names(self, call: Call) -> list[str]:
        """Each that this call's key may be stored under. A cast's id is its key."""
        if call.key == call.id:
            return [call.id]
        method = self.present(call.method)
        earlier = [old for old, new in self._renamed.items() if new == method]
        return [f"{name} {call.key}" for name in (method, *earlier)]

    def newest(self, bookkeeping: Bookkeeping, call: Call) -> int | None:
        """The number of the key's newest record. Raises `KeyReused` if its method is gone."""
        keys = bookkeeping.keys
        if found := [keys[name] for name in self.names(call) if name in keys]:
            return max(found)
        for method in () if call.key == call.id else bookkeeping.keyed_methods:
            if f"{method} {call.key}" in keys and not self._exists(method):
                raise KeyReused(
                    f"the key {call.key!r} was used for {method}(), which no longer exists; if it "
                    f'was renamed, write @formerly("{method}") on it'
                )
        return None

    def check(self, field: list[Any], call: Call) -> None:
        """Raise `KeyReused` unless the call has the arguments that this field stands for."""
        used = f"the key {call.key!r} was used for {call.method}() with"
        try:
            if not self._fits(field[-1], call):
                raise KeyReused(f"{used} other arguments")
        except ValueError as error:
            raise KeyReused(f"{used} arguments that this code cannot compare: {error}") from None

    def _exists(self, method: str) -> bool:
        function = getattr(self._replayer.cls, self.present(method), None)
        return method in (RETRY, DISCARD) or callable(function)

    def _fits(self, kept: Any, call: Call) -> bool:
        text = self._spell(call)
        if type(kept) is list:
            args, kwargs = self._values.decode(kept)
            if text == self._spell(call._replace(args=tuple(args), kwargs=kwargs)):
                return True
            try:
                self._signature(self.present(call.method))[0].bind(*args, **kwargs)
            except TypeError as error:
                why = f"the stored arguments no longer bind to its parameters ({error})"
                raise ValueError(why) from None
            return False
        if kept in map(digest, under_old_names(self._values, text)):
            return True
        args, kwargs, _ = self._bind(call)  # Format 2 took the arguments as they were written.
        return kept in map(digest, spellings(self._values, args, kwargs))

    def _spell(self, call: Call) -> str:
        """The same for all calls that give the method equal arguments."""
        args, kwargs, defaults = self._bind(call)
        spelt = {name: spell_by_value(self._values, value) for name, value in kwargs.items()}
        named = (
            f'"{name}": {text}'
            for name, text in sorted(spelt.items())
            if text != defaults.get(name)
        )
        unnamed = spell_by_value(self._values, list(args)) if args else "[]"
        return f"[{unnamed}, {{{', '.join(named)}}}]"

    def _bind(self, call: Call) -> tuple[tuple[Any, ...], dict[str, Any], dict[str, str]]:
        """By position or by name is all one."""
        with suppress(TypeError, ValueError, AttributeError):
            signature, names, defaults = self._signature(self.present(call.method))
            if names and len(call.args) == len(names) and not call.kwargs:  # `bind` is slow.
                return (), dict(zip(names, call.args, strict=True)), defaults
            return (), signature.bind(*call.args, **call.kwargs).arguments, defaults
        return call.args, call.kwargs, {}

    def _signature(self, method: str) -> Any:
        if method not in self._signatures:
            import inspect  # Slow to import, and most servers see no key.

            signature = inspect.signature(getattr(self._replayer.server, method))
            defaults = {
                name: spell_by_value(self._values, parameter.default)
                for name, parameter in signature.parameters.items()
                if parameter.default is not parameter.empty
            }
            kinds = {parameter.kind for parameter in signature.parameters.values()}
            is_plain = kinds == {inspect.Parameter.POSITIONAL_OR_KEYWORD}
            names = list(signature.parameters) if is_plain else []
            self._signatures[method] = signature, names, defaults
        return self._signatures[method]
