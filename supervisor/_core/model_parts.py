"""The class of a pydantic model that travels by value, as one from a script does.

Its schema stays behind, and the receiver builds another when it first validates. A schema holds
addresses, which differ from run to run, and would be built there while the class is still empty.
"""

from typing import Any

DEFERRED = {"model_config": {"defer_build": True}}  # For the namespace of the empty class.

_LEFT_BEHIND = {
    "__pydantic_complete__",
    "__pydantic_core_schema__",
    "__pydantic_parent_namespace__",  # All the locals of the function that defined the class.
    "__pydantic_serializer__",
    "__pydantic_setattr_handlers__",
    "__pydantic_validator__",
    "__signature__",
    "__slotnames__",
}


def resolve(cls: Any) -> None:
    """Have pydantic look up quoted annotations here, where the names that they use are known."""
    if not cls.__pydantic_complete__:
        cls.model_rebuild(raise_errors=False, _parent_namespace_depth=0)


def sent(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in _LEFT_BEHIND}


def parametrize(origin: Any, args: tuple[Any, ...]) -> Any:
    """Called by unpickling, when a class in `args` may still be empty. So the schema must wait."""
    config = origin.model_config
    origin.model_config = config | DEFERRED["model_config"]
    try:
        return origin[args]
    finally:
        origin.model_config = config
