"""`Child` and `Family`: what to run, checked when it is written down."""

import math
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, get_args

from supervisor._calling.interpreter import import_path
from supervisor._core import codec
from supervisor._core.fingerprint import checksum, spell
from supervisor._core.methods import (
    DEFERRED,
    check_unscheduled,
    is_deferred,
    public_methods,
    renamed_methods,
)
from supervisor._core.places import check_claims
from supervisor._core.spec import Restart, Spec
from supervisor._store import paths
from supervisor.errors import suggestion
from supervisor.server import Server

if TYPE_CHECKING:
    from datetime import timedelta

ONLY_LISTED = (
    "formerly= and retired= are for a tree's listed children; one that is added or on demand keeps "
    "its data under a new name by log="
)


class Child:
    """A `Server` class or a plain function, to be run in a process of its own with `args`.

    `restart` says after which exits it comes back. `shutdown` is how long it gets to stop before
    it is killed: by default 5 s, after a running call has had its time limit to finish. `timeout`
    replaces the tree's, for a server whose calls are slow. `log` places a server's log: the names
    of its folders and then its own. The default is the child's path. `formerly` is a listed
    server's earlier path from the root, or several: its data goes on under the new one.
    `keep` lets records that are older be cut from a server's log. Without it, none ever is.
    """

    def __init__(
        self,
        name: str,
        target: type[Server] | Callable[..., object],
        args: Iterable[Any] = (),
        *,
        restart: Restart = "permanent",
        shutdown: float | None = None,
        timeout: float | None = None,
        log: tuple[str, ...] | None = None,
        formerly: str | Iterable[str] = (),
        keep: "timedelta | None" = None,
    ) -> None:
        check_name(name)
        self.is_server = isinstance(target, type) and issubclass(target, Server)
        if not self.is_server and (isinstance(target, type) or not callable(target)):
            raise TypeError(
                f"{name!r}: target must be a Server class or a function, not {target!r}"
            )
        if not isinstance(args, tuple | list):
            raise TypeError(f"{name!r}: args must be a tuple, such as ({args!r},)")
        _check_not_deferred(name, target)
        if isinstance(target, type):
            from supervisor._core.old_names import check_classes_of  # Servers import this file too.

            check_classes_of(target)
        check_choice("restart", restart, Restart)
        if shutdown is not None:
            check_seconds("shutdown", shutdown, zero=True)
        if timeout is not None:
            check_seconds("timeout", timeout)
        if log is not None and not (
            isinstance(log, tuple) and log and all(isinstance(part, str) for part in log)
        ):
            raise TypeError(f"{name!r}: log must be a tuple of names, not {log!r}")
        self.formerly = old_paths("formerly", formerly)
        if self.formerly and not self.is_server:
            raise TypeError(f"{name!r}: a function has no data to go on with; leave formerly= out")
        check_claims(self.formerly, ())
        if keep is not None:
            _check_keep(name, target, keep)
        self.keep = keep
        self.name, self.target, self.args = name, target, tuple(args)
        self.restart, self.shutdown, self.timeout, self.log = restart, shutdown, timeout, log

    def __repr__(self) -> str:
        return f"Child({self.name!r}, {self._target_name})"

    @property
    def _target_name(self) -> str:
        return getattr(self.target, "__qualname__", type(self.target).__name__)

    def check_unlisted(self) -> None:
        """Raise unless it may be added to a running tree, or run on demand."""
        if self.formerly:
            raise TypeError(f"{self.name!r}: {ONLY_LISTED}")
        if isinstance(self.target, type):
            check_unscheduled(self.target, "added or on demand")

    def to_spec(self, on_demand: bool = False) -> Spec:
        plain_args = spell(self.args, plain=True)
        # Each on-demand proxy brings its own arguments, which need agree only in their values.
        args = plain_args if on_demand else spell(self.args)
        return Spec(
            "".join(self.name),  # Exactly a str: the root could not import a subclass.
            "server" if self.is_server else "function",
            checksum((self._target_name, args, self.log)),
            self._target_name,
            plain_args[1:-1],
            self._pickle(),
            import_path(),
            self.restart,
            self.shutdown,
            self.timeout,
            paths.log_name(self.log) if self.log else "",
            on_demand,
            methods=() if on_demand else self._methods(),
            formerly=self.formerly,
            keep=None if self.keep is None else self.keep.total_seconds(),
            renamed=tuple(renamed_methods(self.target).items())
            if isinstance(self.target, type) and not on_demand
            else (),
        )

    def _methods(self) -> tuple[str, ...]:
        return public_methods(self.target, Server) if isinstance(self.target, type) else ()

    def _pickle(self) -> bytes:
        module = getattr(self.target, "__module__", None) or "__main__"
        script = "__main__" if _is_importable(module) else module

        def dump_code(value: object) -> bytes:
            from supervisor._core import by_value  # Only now: cloudpickle is slow to import.

            return by_value.dump_code(value, script)

        try:
            code = self.target, self.args
            return dump_code(code) if script == module else codec.dumps(code, dump_code)
        except Exception as error:
            raise TypeError(
                f"{self.name!r}: its target or args cannot be pickled: {error}. Code from a script "
                "takes along the globals that it names; code in a module is imported instead"
            ) from None


class Family:
    """Any number of servers, `cls(member, *args)` at `name/member`.

    One starts with its first call, and sleeps when it is idle and too many are awake. `shutdown`,
    `timeout` and `keep` hold for each member, as they do for a `Child`. `formerly` is the family's
    earlier path from the root, or several.
    """

    def __init__(
        self,
        name: str,
        cls: type[Server],
        args: Iterable[Any] = (),
        *,
        shutdown: float | None = None,
        timeout: float | None = None,
        formerly: str | Iterable[str] = (),
        keep: "timedelta | None" = None,
    ) -> None:
        self._pattern = Child(
            name, cls, args, shutdown=shutdown, timeout=timeout, formerly=formerly, keep=keep
        )
        if not self._pattern.is_server:
            raise TypeError(f"{name!r}: a family's members must be of a Server class, not {cls!r}")
        check_unscheduled(cls, "a family's member")
        self.name, self.cls, self.args = name, cls, self._pattern.args
        self.shutdown, self.timeout, self.formerly = shutdown, timeout, self._pattern.formerly
        self.keep = keep

    def __repr__(self) -> str:
        return f"Family({self.name!r}, {self.cls.__qualname__})"

    def check_unlisted(self) -> None:
        raise TypeError("a family must be listed: nobody could wake the members of an added one")

    def to_spec(self) -> Spec:
        spec = self._pattern.to_spec()
        named = f"a family of {spec.target_name}"
        return spec._replace(kind="family", target_name=named)


def check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a child's name must be text, not {name!r}")
    if not name or len(name) > 8192 or "/" in name or not name.isprintable():
        raise ValueError(f"a child's name must be printable text without '/', not {name[:100]!r}")


def old_paths(setting: str, value: object) -> tuple[str, ...]:
    """One path, or several."""
    given = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    for path in given:
        if not isinstance(path, str):
            raise TypeError(f"{setting} must be a path as text, or a list of them, not {value!r}")
        if not (all(path.split("/")) and path.isprintable()):
            raise ValueError(
                f"{setting} takes paths from the root, such as 'ann' or 'pair/a', not {path!r}"
            )
    return tuple(map("".join, given))  # Exactly a str: the root could not import a subclass.


def check_choice(setting: str, value: object, choices: Any) -> None:
    allowed = get_args(choices)
    if value not in allowed:
        nearest = suggestion(str(value), allowed)
        raise ValueError(f"{setting} must be one of {', '.join(allowed)}, not {value!r}{nearest}")


def check_seconds(setting: str, value: object, zero: bool = False) -> None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and (value > 0 or (zero and value == 0))):  # type: ignore[arg-type, operator]
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{setting} must be a number of seconds, {least}, not {value!r}")


def check_count(setting: str, value: object, least: int) -> None:
    if value is not None and (type(value) is not int or value < least):
        raise ValueError(f"{setting} must be None or a whole number from {least}, not {value!r}")


def _check_keep(name: str, target: Any, keep: object) -> None:
    from datetime import timedelta  # Servers import this file too.

    if not isinstance(keep, timedelta):
        raise TypeError(f"{name!r}: keep must be a timedelta, as timedelta(days=30), not {keep!r}")
    if keep < timedelta(minutes=1):
        raise ValueError(f"{name!r}: keep must be at least a minute, not {keep!r}")
    if not isinstance(target, type):
        raise TypeError(f"{name!r}: a function has no log to cut; leave keep= out")
    if any(getattr(target, hook) is getattr(Server, hook) for hook in ("snapshot", "restore")):
        raise TypeError(f"{name!r}: keep= needs {target.__name__}.snapshot() and restore()")


def _check_not_deferred(name: str, target: Any) -> None:
    hooks = ("apply", "on_start", "on_stop", "snapshot", "restore")
    for function in (
        [getattr(target, hook) for hook in hooks] if isinstance(target, type) else [target]
    ):
        if is_deferred(function):
            raise TypeError(f"{name!r}: {function.__qualname__} {DEFERRED}")


_importable: dict[str, bool] = {"__main__": False, "__mp_main__": False}


def _is_importable(module: str) -> bool:
    """False for a module that was loaded from a path, as pytest may load a test file."""
    if module not in _importable:
        top = module.partition(".")[0]
        _importable[module] = any(finder.find_spec(top, None) for finder in sys.meta_path)
    return _importable[module]
