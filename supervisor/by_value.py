"""Pickling for code that cannot be imported by name: from a script, the REPL or a closure."""

import io
import sys
from typing import Any

import cloudpickle

from supervisor.codec import script_class


class _MessagePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and obj.__module__ == "__main__":
            return script_class, (obj.__qualname__, cloudpickle.dumps(obj))
        return super().reducer_override(obj)


def dump_message(value: object) -> bytes:
    buffer = io.BytesIO()
    _MessagePickler(buffer).dump(value)
    return buffer.getvalue()


def dump_code(value: object, module_name: str) -> bytes:
    """Pickle a child's target, taking along all that it uses from the module named."""
    if module_name != "__main__" and module_name in sys.modules:
        cloudpickle.register_pickle_by_value(sys.modules[module_name])
    return bytes(cloudpickle.dumps(value))
