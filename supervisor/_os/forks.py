"""Keeps a program's own forks from inheriting its pipes, locks and signal handlers.

A copy in a fork would hold the tree open, and keep callers from seeing a server die.
"""

import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from supervisor._os import system


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T")
C = TypeVar("C", bound=Closable)

_lock = threading.RLock()  # Keeps a fork from missing something that is being opened.
_private: set["weakref.ref[Closable]"] = set()
_handlers: dict[int, Callable[..., object]] = {}
_masks: dict[int, Iterable[int]] = {}  # Of each thread that is forking.


def holding(lock: threading.RLock, action: Callable[[], T]) -> T:
    """`with lock:`, which on Python 3.14 leaves the lock held if Ctrl-C lands on its entry."""
    try:
        lock.acquire()
        return action()
    finally:
        try:  # noqa: SIM105  `suppress` runs Python code, where Ctrl-C could land again.
            lock.release()
        except RuntimeError:
            pass


def without_forks(action: Callable[[], T]) -> T:
    return holding(_lock, action)


def close_in_forks(opened: C) -> C:
    """Call this within `without_forks`, together with the opening."""
    # No WeakSet: its callback is Python code, in which a signal handler's exception is lost.
    _private.add(weakref.ref(opened, _private.discard))
    return opened


def in_each_fork(action: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)


def handle_signal(number: int, handler: Callable[..., object]) -> None:
    """`signal.signal` for this process alone: its forks get the default action."""
    if not _handlers:
        os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_drop_handlers)
    _handlers[number] = handler
    system.set_handler(number, handler)


def _block() -> None:
    # Python discards a signal that a new fork catches before its hooks have run.
    _masks[threading.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, _handlers)


def _unblock() -> None:
    if (mask := _masks.pop(threading.get_ident(), None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _drop_handlers() -> None:
    for number, handler in _handlers.items():
        if signal.getsignal(number) is handler:  # One that the user set since is inherited.
            signal.signal(number, signal.SIG_DFL)
    _unblock()


def _close_all() -> None:
    for reference in _private.copy():
        if (opened := reference()) is not None:
            opened.close()
    _lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_close_all
    )
