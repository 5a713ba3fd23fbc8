"""A child ends as a Python process does, though a fork must leave by `os._exit`."""

import atexit
import multiprocessing
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from supervisor._os import forks, system


def forget_inherited() -> None:
    """Before any of the user's code: the root's exit handlers are not the child's to run."""
    atexit._clear()
    # These register just once, which for the child was in the root.
    for module, handler in ("logging", "shutdown"), ("multiprocessing.util", "_exit_function"):
        if module in sys.modules:
            atexit.register(getattr(sys.modules[module], handler))
    finalize: Any = weakref.finalize
    finalize._registered_with_atexit = False
    for inherited in finalize._registry:
        inherited.atexit = False


def finish() -> None:
    """Shut executors down, wait for threads, and run the exit handlers."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def run_server(stop: Callable[[], None], *stages: Callable[[], None]) -> None:
    """SIGTERM has it stop between two calls, and then end by that signal, which is a crash."""
    caught: list[int] = []

    def on_signal(number: int, _: object) -> None:
        caught.append(number)
        stop()

    if (
        system.get_handler(signal.SIGTERM) == system.DEFAULT_ACTION
    ):  # Unless the server has its own.
        forks.handle_signal(signal.SIGTERM, on_signal)
    for stage in stages:
        stage()
    finish()
    if caught:
        sys.stdout.flush()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


class _Terminated(SystemExit):
    """SIGTERM in a function, so that its `finally` and `with` blocks run."""


def run_function(function: Callable[[], object], shutdown: float) -> None:
    try:
        forks.handle_signal(signal.SIGTERM, _terminate)
        try:
            function()
        except SystemExit as exit:
            if exit.code not in (None, 0):
                raise
        finish()
    except BaseException as error:
        _finish_within(shutdown)
        if isinstance(error, _Terminated):
            signal.raise_signal(signal.SIGTERM)
        raise


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise _Terminated(128 + signal.SIGTERM)


def _finish_within(seconds: float) -> None:
    """Run only the exit handlers. Threads that were never told to end would block a restart."""

    def interrupt(*_: object) -> None:
        raise TimeoutError(f"the exit handlers took more than {seconds:g} s")

    for process in multiprocessing.active_children():  # Or an exit handler would wait for them.
        process.terminate()
    forks.handle_signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, min(max(seconds, 0.1), 1e8), 0.1)
    try:
        atexit._run_exitfuncs()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
