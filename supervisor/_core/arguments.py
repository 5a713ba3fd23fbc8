"""When two calls have the same arguments, and how a set keeps its order from run to run."""

import json
import pickle
from contextlib import suppress
from typing import Any

from supervisor._core import models, scalars
from supervisor._core.fingerprint import spell
from supervisor._core.values import Values

_to_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_SET, _FROZENSET = ord(pickle.EMPTY_SET), ord(pickle.FROZENSET)
_MOST_SPELLINGS = 256
_LEAVES = {type(None), bool, int, float, str, bytes}


def spell_exactly(values: Values, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """The same in every process. By their stored form if they have one, as that omits nothing."""
    with suppress(TypeError):
        return _to_sorted_json(values.tag([list(args), kwargs], to_compare=True))
    return spell((args, kwargs))


def spellings(values: Values, args: tuple[Any, ...], kwargs: dict[str, Any]) -> set[str]:
    """Each that a file may hold a digest of. Format 2 had no stored form for a `Counter`, say."""
    return {*under_old_names(values, spell_exactly(values, args, kwargs)), spell((args, kwargs))}


def under_old_names(values: Values, text: str) -> set[str]:
    """Tagged JSON as it is, and as it may have been before its classes were renamed."""
    texts = {text}
    for name, old in values.classes.renames() if '{"$' in text else ():
        tag, old_tag = (_to_sorted_json({f"${each}": 0})[:-2] for each in (name, old))
        if len(texts) < _MOST_SPELLINGS:
            texts |= {each.replace(tag, old_tag) for each in texts}
    return texts


def spell_by_value(values: Values, value: Any) -> str:
    """Likewise for one value, but the same for all that are equal and of the same types."""
    with suppress(TypeError):
        return _to_sorted_json(_normal(values.tag(value, to_compare=True)))
    return spell(value)


def _normal(data: Any) -> Any:
    match data:
        case list():
            return [_normal(item) for item in data]
        case dict() if len(data) != 1:
            return {key: _normal(item) for key, item in data.items()}
        case {"$dict": _} | {"$set": _} | {"$frozenset": _}:
            [(tag, items)] = data.items()
            return {tag: sorted(map(_normal, items), key=_to_sorted_json)}
        case {"$decimal": text}:
            number = scalars.read("decimal", text)
            sign, digits, exponent = number.as_tuple()  # `normalize` would round a long one.
            if not (number and number.is_finite()):
                return {"$decimal": text if number else "0"}
            kept = "".join(map(str, digits)).rstrip("0")
            return {"$decimal": f"{'-' * sign}{kept}E{exponent + len(digits) - len(kept)}"}
        case {"$datetime": body} if (moment := scalars.read("datetime", body)).tzinfo:
            epoch = scalars.read("datetime", "1970-01-01T00:00:00+00:00")
            return {"$datetime": str(moment - epoch)}
        case dict():
            return {key: _normal(item) for key, item in data.items()}
    return data


def may_hold_set(pickled: bytes) -> bool:
    return _SET in pickled or _FROZENSET in pickled


def as_stored(values: Values, value: Any) -> Any:
    """The value as a rerun will get it back. Only a set's order can differ from the original's."""
    if _holds_set(value):
        with suppress(TypeError):
            return values.decode(values.tag(value, unshared=True))
    return value


def _holds_set(value: Any) -> bool:
    todo, seen = [value], set()
    while todo:
        if isinstance(value := todo.pop(), set | frozenset):
            return True
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            parts = [*value, *value.values()]
        elif isinstance(value, list | tuple):
            parts = list(value)
        elif models.is_model(type(value)):
            parts = [vars(value), value.__pydantic_extra__, value.__pydantic_private__]
        else:
            names = getattr(type(value), "__dataclass_fields__", ())
            parts = [getattr(value, name, None) for name in names]
        if not _LEAVES.issuperset(map(type, parts)):
            todo += parts
    return False
