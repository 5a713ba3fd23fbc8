"""Describe a supervision tree, start it, and manage it while it runs."""

from supervisor._calling.joining import connect, running_pid
from supervisor._calling.specs import Child, Family
from supervisor._calling.supervisors import Supervisor
from supervisor._calling.tree import Tree, this_tree
from supervisor._core.letters import DeadLetter
from supervisor._core.spec import ChildInfo
from supervisor._os.system import memory_of

__all__ = [
    "Child",
    "ChildInfo",
    "DeadLetter",
    "Family",
    "Supervisor",
    "Tree",
    "connect",
    "memory_of",
    "running_pid",
    "this_tree",
]
