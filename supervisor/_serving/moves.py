"""What a path or a target's method that was stored earlier means in the tree as it is now."""

from supervisor._core import context


def present_path(path: str) -> str:
    return context.launch.spec.present_path(path) if context.launch and path else path


def present_place(directory: str, path: str) -> tuple[str, str]:
    """`directory` is empty for this tree. Another's old names are not known here."""
    return directory, path if directory else present_path(path)


def present_method(path: str, method: str) -> str:
    """`path` is the target's present one."""
    target = context.launch and context.launch.spec.find(path)
    return dict(target.renamed).get(method, method) if target else method


def is_retired(path: str) -> bool:
    launch = context.launch
    return bool(launch and launch.spec.find(path) is None and launch.spec.is_retired(path))
