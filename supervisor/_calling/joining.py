"""Reaching a running tree by its directory alone, without its spec or its code."""

import os

from supervisor._calling.session import Session
from supervisor._calling.tree import Tree, resolve
from supervisor._core import policy
from supervisor._core.spec import Settings, Spec
from supervisor._store import root_lock


def connect(directory: str | os.PathLike[str]) -> Tree:
    """Join a running tree without its spec or its code. This neither launches it nor holds it open.

    It waits up to one timeout for a root to be launched, and up to the start limit for its imports.
    """
    session = _guest(directory)
    session.root_pid()
    return Tree(session)


def stop_tree(directory: str | os.PathLike[str]) -> None:
    """`connect(directory).stop()`, but also for an open tree that has no root just now."""
    _guest(directory).stop()


def _guest(directory: str | os.PathLike[str]) -> Session:
    settings = Settings(resolve(directory), policy.TIMEOUT, policy.CALL_TIMEOUT, (), None, False)
    return Session(Spec("", "supervisor", ""), settings, is_guest=True)


def running_pid(directory: str | os.PathLike[str]) -> int | None:
    """The PID of the directory's root supervisor, if one runs. This starts nothing."""
    return root_lock.holder(resolve(directory))
