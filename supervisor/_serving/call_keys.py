"""What a record holds of a call's key, and whether a later call under that key is the same."""

from contextlib import suppress
from typing import Any

from supervisor._core.arguments import spell_by_value, spellings
from supervisor._core.messages import Call
from supervisor._serving.replay import Replayer
from supervisor._store.paths import digest


class CallKeys:
    def __init__(self, replayer: Replayer) -> None:
        self._replayer, self._values = replayer, replayer.values
        self._signatures: dict[str, Any] = {}

    def field(self, call: Call) -> list[str] | None:
        """The key's name, and a digest of the arguments."""
        if call.key is None or call.key == call.id:
            return None if call.key is None else [call.id]
        args, kwargs, defaults = self._bind(call)
        spelt = {name: spell_by_value(self._values, value) for name, value in kwargs.items()}
        named = (
            f'"{name}": {text}'
            for name, text in sorted(spelt.items())
            if text != defaults.get(name)
        )
        # Most arguments are then spelt as in format 2, so that the record needs no later one.
        unnamed = spell_by_value(self._values, list(args)) if args else "[]"
        text = f"[{unnamed}, {{{', '.join(named)}}}]"
        return [name_of(call), digest(text)]

    def fits(self, field: list[str], call: Call) -> bool:
        if field == self.field(call):
            return True
        args, kwargs, _ = self._bind(call)  # Format 2 took the arguments as they were written.
        return field[-1] in map(digest, spellings(self._values, args, kwargs))

    def _bind(self, call: Call) -> tuple[tuple[Any, ...], dict[str, Any], dict[str, str]]:
        """By position or by name is all one."""
        with suppress(TypeError, ValueError, AttributeError):
            signature, names, defaults = self._signature(call.method)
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


def name_of(call: Call) -> str:
    """A cast's id is its key, and has no space."""
    return call.id if call.key == call.id else f"{call.method} {call.key}"
