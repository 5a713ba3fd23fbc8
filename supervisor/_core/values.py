"""Stored values: plain JSON where that keeps every type, and otherwise tagged JSON.

A tag is an object with one key, which starts with "$".
"""

from enum import Enum
from functools import cached_property
from math import isfinite
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

from supervisor._core import mappings, models, objects, plain, scalars
from supervisor._core.records import to_json
from supervisor._core.scalars import Unstorable, expect

if TYPE_CHECKING:
    from supervisor._core.classes import Classes

_MAX_DEPTH = 200  # What a default interpreter reads back, whatever limit the writer lifted.
_SHORT = 1 << 60  # A number below this needs no check, and no encoder, which is slow to set up.

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TAGS = {*_COLLECTIONS, "dict", "bytes", "date", "datetime", "timedelta", "decimal", "uuid"}
_MUTABLE = (list, set, dict, *mappings.KINDS)


class Values:
    """Writes and reads the values of one server class."""

    def __init__(self, cls: type) -> None:
        self._cls = cls

    def encode(self, value: Any) -> tuple[str, bool, Any]:
        """JSON text, whether it is tagged, and the value as it will be read back."""
        if type(value) is int and abs(value) < _SHORT:
            return str(value), False, value
        found = plain.encode(value)
        # What looks like a tag is not left plain, or one text could stand for two values.
        if found and '{"$' not in found[0]:
            return found[0], False, found[1]
        data = self.tag(value)
        return to_json(data), True, self.decode(data)

    def encode_exact(self, value: Any, *, unshared: bool = False) -> str:
        return "null" if value is None else to_json(self.tag(value, unshared=unshared))

    def tag(self, value: Any, *, unshared: bool = False, to_compare: bool = False) -> Any:
        """New data for tagged JSON that comes back equal and of the same types, or TypeError.

        With `unshared`, no mutable object may appear twice, as it would come back as two.
        With `to_compare`, a model's fields all count as set, as `==` does not ask which are.
        """
        if _is_simple(value):
            return value
        if _are_simple_arguments(value):
            return [value[0].copy(), {}]
        try:
            return _Writer(self, unshared, to_compare).write(value)
        except Unstorable as error:
            steps = error.steps[::-1]
            where = "".join(steps if len(steps) < 12 else [*steps[:10], "..."])
            raise TypeError(f"cannot store value{where}: {error}") from None
        except RecursionError:
            raise TypeError("cannot store value: it is nested too deeply; flatten it") from None

    def decode(self, data: Any) -> Any:
        """The value that parsed tagged JSON stands for, or ValueError."""
        try:
            return self._read(data)
        except Exception as error:
            raise ValueError(f"cannot read a stored value: {error}") from None

    def tag_error(self, error: BaseException) -> Any:
        """`tag` for an exception, or TypeError if its type or its message would change."""
        cls = type(error)
        attributes = {name: getattr(error, name, None) for name in objects.slots(cls)}
        # An OSError tells a file name of None from none at all.
        attributes = {name: item for name, item in attributes.items() if item is not None}
        data = self.tag(
            {
                "module": cls.__module__,
                "class": cls.__qualname__,
                "args": list(error.args),
                "attributes": attributes | vars(error),
            }
        )
        try:
            copy = self.decode_error(data)
            if type(copy) is not cls or str(copy) != str(error):
                raise ValueError("it would come back with another type or message")
        except Exception as problem:
            raise TypeError(f"cannot store this {cls.__qualname__}: {problem}") from None
        return data

    def decode_error(self, data: Any) -> Exception:
        """The exception that the data from `tag_error` stands for, or ValueError."""
        from supervisor._core.classes import find_exception

        try:
            parts = self._read(data)
            cls = find_exception(parts["module"], parts["class"])
            makers = (base.__new__ for base in cls.__mro__)
            new: Any = next(maker for maker in makers if type(maker) is BuiltinFunctionType)
            error: Exception = new(cls)
            object.__setattr__(error, "args", tuple(parts["args"]))
            objects.fill(error, parts["attributes"])
        except Exception as problem:
            raise ValueError(f"cannot read a stored exception: {problem}") from None
        return error

    @cached_property
    def classes(self) -> "Classes":
        from supervisor._core.classes import Classes

        return Classes(self._cls)

    def _read(self, data: Any) -> Any:
        if type(data) is list:
            return [self._read(item) for item in data]
        if type(data) is not dict:
            return data
        if not _is_tag(data):
            return {key: self._read(item) for key, item in data.items()}
        [(key, body)] = data.items()
        tag = key[1:]
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self._read(expect(list, body, tag)))
        if tag == "dict":
            pairs = (expect(list, pair, tag) for pair in expect(list, body, tag))
            return {self._read(key): self._read(item) for key, item in pairs}
        if tag in mappings.MAKERS:
            return mappings.MAKERS[tag](expect(dict, self._read(body), tag))
        if tag in _TAGS:
            try:
                return scalars.read(tag, body)
            except Exception as error:
                raise ValueError(f"{body!r:.80} is no {tag}: {error}") from None
        is_model = type(body) is dict and models.UNSET in body
        cls = self.classes.find_stored(tag.removeprefix("."), is_model)
        if issubclass(cls, Enum):
            return objects.read_member(cls, body)
        fields = expect(dict, body, tag)
        return objects.build(cls, {name: self._read(item) for name, item in fields.items()})


class _Writer:
    def __init__(self, values: Values, unshared: bool, to_compare: bool) -> None:
        self._values, self._to_compare = values, to_compare
        self._seen: dict[int, object] | None = {} if unshared else None
        self._outer: set[int] = set()  # The ids of all that the value being written lies in.

    def write(self, value: Any, step: str = "", key: object = None) -> Any:
        """`step` is a format for `key`, and leads from the enclosing value to this one."""
        try:
            cls = type(value)
            if cls is str:
                return value if value.isascii() else scalars.check_text(value)
            if cls is int:
                return value if value.bit_length() < 1000 else scalars.check_int(value)
            if cls is float and not isfinite(value):
                raise Unstorable(f"{value} is no JSON number; use None or text")
            if cls is float or cls is bool or value is None:
                return value
            if id(value) in self._outer:
                raise Unstorable(f"this {cls.__qualname__} holds itself; refer to it by a key")
            if len(self._outer) >= _MAX_DEPTH:
                raise Unstorable(f"it is nested over {_MAX_DEPTH} deep; flatten it")
            self._outer.add(id(value))
            data = self._compound(value)
            self._outer.remove(id(value))
            return data
        except Unstorable as error:
            error.steps.append(step.format(key))
            raise

    def _compound(self, value: Any) -> Any:
        cls, parts = type(value), []
        if self._seen is not None and cls in _MUTABLE:
            self._claim(value)
        if cls is list or cls is tuple:
            for index, item in enumerate(value):
                parts.append(self.write(item, "[{}]", index))
            return parts if cls is list else {"$tuple": parts}
        if cls is dict or cls in mappings.KINDS:
            is_plain = not value or (set(map(type, value)) == {str} and not _is_tag(value))
            for key, item in value.items():
                tagged_key = self.write(key, "{{a key}}")
                parts.append([tagged_key, self.write(item, "[{!r:.40}]", key)])
            items = dict(parts) if is_plain else {"$dict": parts}
            return items if cls is dict else {f"${mappings.tag_of(value)}": items}
        if cls is set or cls is frozenset:
            for item in value:
                parts.append(self.write(item, "{{a member}}"))
            return {f"${cls.__name__}": sorted(parts, key=to_json)}
        if isinstance(value, Enum):
            return {f"${self._name(cls)}": objects.spell_member(value)}
        if (fields := objects.fields_of(value)) is not None:
            options = getattr(cls, "__dataclass_params__", None)
            if options and not (options.frozen and options.eq):
                self._claim(value)
            if is_model := models.UNSET in fields:
                if not models.is_frozen(cls):
                    self._claim(value)
                if self._to_compare:
                    fields[models.UNSET] = []
            for name, item in fields.items():
                parts.append([name, self.write(item, ".{}", name)])
            return {f"${self._name(cls, is_model)}": dict(parts)}
        tag, body = scalars.spell(value)
        return {f"${tag}": body}

    def _claim(self, value: object) -> None:
        if self._seen is not None:
            if id(value) in self._seen:
                raise Unstorable(
                    f"this {type(value).__qualname__} appears twice, and would come back as two; "
                    "keep it in one place, and refer to it by a key"
                )
            self._seen[id(value)] = value

    def _name(self, cls: type, is_model: bool = False) -> str:
        name = models.name_of(cls) if is_model else cls.__qualname__
        try:
            known = self._values.classes.find(name, is_model)
        except LookupError as error:
            raise Unstorable(str(error)) from None
        if known is not cls:
            raise Unstorable(
                f"its class, {cls.__module__}.{name}, would come back as another of that name, "
                f"from {known.__module__}; use that class, or rename one"
            )
        return f".{name}" if name in _TAGS else name


def _is_simple(value: Any) -> bool:
    """Whether it is its own tagged form, and plainly so."""
    if type(value) is int:
        return abs(value) < _SHORT
    return value is None or (type(value) is str and value.isascii())


def _are_simple_arguments(value: Any) -> bool:
    """Whether it is `[args, kwargs]` as most casts and inner calls have them."""
    if type(value) is not list or len(value) != 2:
        return False
    args, kwargs = value
    return type(args) is list and type(kwargs) is dict and not kwargs and all(map(_is_simple, args))


def _is_tag(data: dict[str, Any]) -> bool:
    return len(data) == 1 and next(iter(data)).startswith("$")
