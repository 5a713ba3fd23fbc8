"""Checks a child's path as a caller gave it, and finds what it means in the tree today."""

from supervisor._calling.specs import check_name
from supervisor._core.spec import Spec
from supervisor.errors import UnknownChild, suggestion


def check_path(path: object) -> str:
    if not isinstance(path, str):
        raise TypeError(f"a child's path must be text, not {path!r}")
    if path and not all(path.split("/")):
        raise UnknownChild(f"there is no child {path!r}: a path is names with one '/' between them")
    for name in path.split("/") if path else ():
        check_name(name)
    return "".join(path)


def find_family(tree: Spec, path: str) -> Spec:
    """By its present path or an earlier one. Any other path raises."""
    spec = tree.find(tree.present_path(check_path(path)))
    if spec is None or spec.kind != "family":
        nearest = suggestion(path, _families(tree))
        raise UnknownChild(f"there is no family {path!r}{nearest}")
    return spec


def member_path(tree: Spec, path: str) -> str:
    """The present path of a member that is to be erased. Any other path raises."""
    spec = tree.find(present := tree.present_path(check_path(path)))
    if spec and spec.is_member:
        return present
    families = [f"'{own}/NAME'" for own in _families(tree)]
    valid = f"such as {families[0]}" if families else "and this tree has no family"
    if spec is None:
        raise UnknownChild(f"{path!r} is no family's member; only those can be erased, {valid}")
    raise TypeError(f"{path!r} is a listed {spec.kind}; only a member can be erased, {valid}")


def _families(tree: Spec) -> list[str]:
    return [path for path, spec in tree.workers().items() if spec.kind == "family"]
