"""Pickling for code that cannot be imported by name: from a script, the REPL or a closure."""

import io
import marshal
import pickle
import sys
from types import CodeType
from typing import Any

import cloudpickle


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):  # Whole: cloudpickle drops the file name, and so tracebacks.
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


class _MessagePickler(_CodePickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and obj.__module__ == "__main__":
            return script_class, (obj.__qualname__, _dump(_CodePickler, obj))
        return super().reducer_override(obj)


def dump_message(value: object) -> bytes:
    return _dump(_MessagePickler, value)


def dump_code(value: object, module_name: str) -> bytes:
    """Pickle a child's target, taking along all that it uses from the module named."""
    if module_name != "__main__" and module_name in sys.modules:
        cloudpickle.register_pickle_by_value(sys.modules[module_name])
    return _dump(_CodePickler, value)


def _dump(pickler: type[_CodePickler], value: object) -> bytes:
    buffer = io.BytesIO()
    pickler(buffer).dump(value)
    return buffer.getvalue()


def script_class(name: str, pickled: bytes) -> Any:
    """This program's own class of that name, so that `except` and `isinstance` work."""
    own = getattr(sys.modules["__main__"], name, None)
    return own if isinstance(own, type) else pickle.loads(pickled)
