"""Processes, signals and descriptors. Only this module and `files` know Linux from macOS."""

import _signal  # type: ignore[import-not-found]
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from supervisor._os import polling

if sys.platform != "win32":  # There the package only has to load, to say what it needs.
    import fcntl
    import resource

Scheduling = Literal["stopped", "runnable", "blocked"]

if sys.platform == "linux":

    @contextmanager
    def socket_address(folder: Path) -> Iterator[str]:
        """An address for the folder's socket, short enough however deep the folder lies."""
        fd = os.open(folder, os.O_PATH)
        try:
            yield f"/proc/self/fd/{fd}/socket"
        finally:
            os.close(fd)

    def tie_to_parent(own_end: int, parents_end: int) -> None:
        """Have the kernel SIGKILL this process group as soon as either end of a pipe closes.

        This is the parent-death signal. Unlike PR_SET_PDEATHSIG it reaches the whole group, so a
        child's own subprocesses end too, and it fires even if the parent is dead already.
        """
        for fd in own_end, parents_end:
            fcntl.fcntl(fd, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
        os.set_inheritable(own_end, True)  # A child may exec another program.

    def _status(pid: int) -> bytes:
        try:
            with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return b""

    def has_ended(pid: int) -> bool:
        # The status may also be unreadable for want of a descriptor.
        return b"\nState:\tZ" in status if (status := _status(pid)) else not _exists(pid)

    def scheduling(pid: int) -> tuple[Scheduling, float]:
        """What a process's main thread is doing, and the CPU seconds that the process has used."""
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                fields = file.read().rpartition(b")")[2].split()
            state, cpu = fields[0], (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        except (OSError, IndexError):
            return "blocked", 0.0
        return "stopped" if state in b"Tt" else "runnable" if state == b"R" else "blocked", cpu

    def is_doomed(pid: int) -> bool:
        """Whether the process has ended or been sent SIGKILL, which takes a moment to act."""
        _, found, rest = _status(pid).partition(b"\nShdPnd:\t")
        pending = int(rest[:16], 16) if found else 0  # Not every kernel tells: gVisor does not.
        return bool(pending >> (signal.SIGKILL - 1) & 1) or has_ended(pid)

    def catches(pid: int, number: int) -> bool:
        """Whether the process is known to have a handler for this signal."""
        _, found, rest = _status(pid).partition(b"\nSigCgt:\t")
        return bool(found and int(rest[:16], 16) >> (number - 1) & 1)

else:

    @contextmanager
    def socket_address(folder: Path) -> Iterator[str]:
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(folder, f"{short}/run")
            yield f"{short}/run/socket"

    def tie_to_parent(own_end: int, parents_end: int) -> None:
        import threading

        def watch() -> None:
            polling.is_readable(own_end, None)
            os.killpg(0, signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    def has_ended(pid: int) -> bool:
        import psutil

        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return True

    is_doomed = has_ended

    def catches(pid: int, number: int) -> bool:
        return False

    def scheduling(pid: int) -> tuple[Scheduling, float]:
        import psutil

        with suppress(psutil.Error):
            if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
                return "stopped", 0.0
        return "blocked", 0.0  # macOS calls a sleeping process running, too.


def _exists(pid: int) -> bool:
    if pid > 0:
        with suppress(ProcessLookupError, PermissionError):  # The second: it is not ours.
            os.kill(pid, 0)
            return True
    return False


def kill(pid: int, number: int = signal.SIGKILL, *, group: bool = False) -> None:
    # A process in another PID namespace shows as 0, and 0 or less would mean many processes.
    if pid > 0:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(-pid if group else pid, number)


# `signal.signal` without its wrapper, whose enums copy some thirty pages of each new fork.
set_handler: Callable[[int, Any], Any] = _signal.signal
get_handler: Callable[[int], Any] = _signal.getsignal
DEFAULT_ACTION: Any = _signal.SIG_DFL


def reset_signals() -> None:
    """Undo what a launcher may have ignored or blocked, since both survive `exec`."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def open_descriptors() -> set[int]:
    found = set()
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            os.fstat(int(name))
            found.add(int(name))
    return found


def close_all_but(keep: Iterable[int], end: int) -> None:
    low = 0
    for fd in [*sorted(keep), end]:
        if low < fd:
            os.closerange(low, fd)
        low = fd + 1


def descriptors_end() -> int:
    """A number above all that are open. Without `close_range`, each below it costs a call."""
    if sys.platform == "linux":  # Listing a thousand children's pipes would take milliseconds.
        with suppress(OSError), open("/proc/self/status", "rb", buffering=0) as file:
            if size := file.read(4096).partition(b"\nFDSize:")[2].partition(b"\n")[0]:
                return int(size)
    return max(map(int, os.listdir("/dev/fd"))) + 1


def set_title(title: str) -> None:
    """What `ps` shows. Not on macOS, where setproctitle calls frameworks that crash in a fork."""
    if sys.platform != "darwin":
        from setproctitle import setproctitle

        setproctitle(title)


def descriptor_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def set_descriptor_limit(wanted: int) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS has a ceiling that it does not report.
        soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def memory_of(pid: int | None) -> int | None:
    """Bytes, counting a fair share of the pages that forked processes have in common."""
    import psutil  # Only now: each fork pays for what a supervisor imports.

    with suppress(psutil.Error):
        if pid is not None:
            info = psutil.Process(pid).memory_full_info()
            return int(getattr(info, "pss", info.uss))
    return None
