"""What a supervisor is told: plain data, in which users' code is opaque bytes."""

import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

from supervisor.errors import StartError

Kind = Literal["server", "function", "supervisor", "family"]
Restart = Literal["permanent", "transient", "temporary"]
Strategy = Literal["one_for_one", "one_for_all", "rest_for_one"]
Status = Literal["waiting", "starting", "running", "stopping", "stopped", "failed", "gone"]

# Modules that a child cannot import, so their code travels by value. A spec may add its own.
SCRIPTS = {"__main__", "__mp_main__"}
# All programs of a tree must share it: neither bytecode nor every pickle suits another.
PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"


class Spec(NamedTuple):
    """A `Child`, a `Family` or a `Supervisor`, in the form that travels between processes."""

    name: str
    kind: Kind
    identity: str  # A checksum of what it runs, which tells it from others that had its name.
    target_name: str = "Supervisor"
    plain_args: str = ""  # The arguments as text, as far as they compare by value.
    code: bytes = b""  # The target and its arguments, unpickled in the child alone.
    sys_path: tuple[str, ...] = ()
    restart: Restart = "permanent"
    shutdown: float | None = None  # If the user gave one. A family's is that of its members.
    timeout: float | None = None
    log: str = ""  # Its file within the directory, unless that follows from its path.
    on_demand: bool = False
    children: tuple["Spec", ...] = ()
    strategy: Strategy = "one_for_one"
    max_restarts: int | None = None
    max_seconds: float = 5.0
    methods: tuple[str, ...] = ()  # Those that may be cast.
    is_member: bool = False
    formerly: tuple[str, ...] = ()  # Its earlier paths, from the root.
    retired: tuple[str, ...] = ()  # Paths that are dropped on purpose, from the root.
    renamed: tuple[tuple[str, str], ...] = ()  # Each old name of a method, with its present one.
    keep: float | None = None  # Records that are older by so many seconds may be cut.
    # In a running root's: each old path that the directory remembers, its present one and kind.
    moved: tuple[tuple[str, str, Kind], ...] = ()

    @property
    def supervises(self) -> bool:
        return self.kind in ("supervisor", "family")

    @property
    def signature(self) -> str:
        return f"{self.target_name}({self.plain_args})"

    def is_like(self, other: "Spec") -> bool:
        """Whether the two agree in all that any two programs can: names, values and log."""
        return (
            (self.kind, self.signature, self.log) == (other.kind, other.signature, other.log)
        ) and self.outline() == other.outline()

    def interned(self) -> "Spec":
        """The same, sharing its text with other specs. A supervisor may hold thousands."""
        return Spec._make(map(_intern, self))

    def member(self, name: str) -> "Spec":
        """That of one of this family's members."""
        return self._replace(name=name, kind="server", on_demand=True, is_member=True)

    def find(self, path: str) -> "Spec | None":
        """The listed descendant or the family's member that has this path."""
        name, _, rest = path.partition("/")
        if self.kind == "family":
            return None if rest else self.member(name)
        child = next((child for child in self.children if child.name == name), None)
        return child.find(rest) if child and rest else child

    def present_path(self, path: str) -> str:
        """In a root's: the path that an earlier one means now. Any other is given back."""
        if self.find(path) is None:
            family, _, member = path.rpartition("/")
            for present, spec in self.workers().items():
                if spec.kind == "family" and family in spec.formerly:
                    return join(present, member)
                if path in spec.formerly:
                    return present
            for old, present, kind in self.moved:
                if kind == "family" and family == old:
                    return join(present, member)
                if path == old:
                    return present
        return path

    def is_retired(self, path: str) -> bool:
        """In a root's: whether this path, or one above it, was dropped on purpose."""
        path = self.present_path(path)
        is_under = any(is_within(path, old) for old in self.all_retired())
        return is_under and self.find(path) is None

    def all_retired(self) -> list[str]:
        return [*self.retired, *(old for child in self.children for old in child.all_retired())]

    def outline(self, path: str = "") -> dict[str, str]:
        """Each descendant's path, with what two programs must agree on to share it."""
        lines = {}
        for child in self.children:
            below = join(path, child.name)
            lines[below] = child.signature
            lines |= child.outline(below)
        return lines

    def workers(self, path: str = "") -> dict[str, "Spec"]:
        """The servers, families and functions among its descendants, by path."""
        found: dict[str, Spec] = {}
        for child in self.children:
            below = join(path, child.name)
            found |= child.workers(below) if child.kind == "supervisor" else {below: child}
        return found


class Settings(NamedTuple):
    """What holds for a whole tree. Its launcher chooses."""

    directory: Path
    timeout: float  # How long a process that has work may stand stopped.
    call_timeout: float  # How long a running call may make no progress.
    preload: tuple[str, ...]
    max_live: int | None
    testing: bool
    inode: tuple[int, int] | None = None  # The directory's device and inode, once it is open.


class Launch(NamedTuple):
    """All that it takes to launch a root. Each program gets it, to replace a root that dies."""

    spec: Spec
    settings: Settings
    command: tuple[str, ...]  # The interpreter and its options.
    sys_path: tuple[str, ...]
    environment: dict[str, str]
    working_directory: str
    code_id: str  # The same for two launches that would run the same code.
    gate_id: str = ""  # In a deploy: it names the snapshots that the gate has saved for it.
    long_logs: tuple[str, ...] = ()  # Servers whose replay their younger siblings do not await.
    made: int = 0  # When, in nanoseconds. A file that has changed since is not its code,
    checksums: frozenset[int] = frozenset()  # unless it has one of these.


class ChildInfo(NamedTuple):
    """One row of `Tree.which_children`."""

    path: str
    kind: Kind
    pid: int | None
    status: Status
    restarts: int
    last_exit: str | None  # A signal, an exit code, or an exception and its traceback.
    downtime: float | None  # Seconds from the last death until the child was ready again.


def _intern(field: Any) -> Any:
    if type(field) is tuple:
        return tuple(map(_intern, field))
    return sys.intern(field) if type(field) is str else field


def join(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name


def is_within(name: str, outer: str) -> bool:
    return f"{name}/".startswith(f"{outer}/")


def check_python(running: str) -> None:
    if running != PYTHON:
        raise StartError(f"the open tree runs on {running}, and this program on {PYTHON}")


def mismatch(directory: Path, running: dict[str, str], wanted: dict[str, str]) -> StartError | None:
    """The error for a program whose outline is not that of the directory's tree."""
    different = "; ".join(
        f"{path!r} is {running.get(path, 'absent')} there and {wanted.get(path, 'absent')} here"
        for path in running | wanted
        if running.get(path) != wanted.get(path)
    )
    return StartError(f"another tree runs in {directory}: {different}") if different else None
