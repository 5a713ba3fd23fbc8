"""The annotations of code that travels by value, and the globals that quoted ones name."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any, ForwardRef, Literal, get_args, get_origin


def of(owner: type | FunctionType) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        from annotationlib import Format, get_annotations

        for form in Format.VALUE, Format.STRING:
            with suppress(Exception):  # They are evaluated only now, and may be any expression.
                return get_annotations(owner, format=form)
        return {}
    found = vars(owner).get("__annotations__") if isinstance(owner, type) else owner.__annotations__
    return found if isinstance(found, dict) else {}


def replaced(function: FunctionType, hints: dict[str, Any]) -> FunctionType:
    """The same function with other annotations."""
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in "name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict":
        setattr(twin, f"__{name}__", getattr(function, f"__{name}__"))
    twin.__annotations__ = hints
    return twin


def globals_named(owner: type | FunctionType, namespace: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    todo = list(of(owner).values())
    while todo:
        for name in _names(todo.pop()):
            if name in namespace and name not in found:
                found[name] = namespace[name]
                todo.append(namespace[name])  # An alias may hold strings in turn.
    return found


def _names(annotation: object) -> Iterator[str]:
    if isinstance(annotation, ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(annotation, mode="eval")):
                if isinstance(node, ast.Name):
                    yield node.id
                elif isinstance(node, ast.Constant):
                    yield from _names(node.value)
    elif get_origin(annotation) is not Literal:
        for argument in annotation if isinstance(annotation, list) else get_args(annotation):
            yield from _names(argument)
