"""What the package needs from the kernel. Only this module knows Linux from macOS."""

import _signal  # type: ignore[import-not-found]
import os
import select
import signal
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from supervisor._os.deadline import Deadline

if sys.platform != "win32":  # There the package only has to load, to say what it needs.
    import fcntl
    import resource

Scheduling = Literal["stopped", "runnable", "blocked"]

if sys.platform == "linux":
    _FLOCK, _FLOCK_FIELDS = struct.Struct("hhqqi4x"), ("type", "whence", "start", "len", "pid")

    sync = os.fdatasync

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

else:
    _FLOCK, _FLOCK_FIELDS = struct.Struct("qqihh"), ("start", "len", "pid", "type", "whence")

    def sync(fd: int) -> None:
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)

    @contextmanager
    def socket_address(folder: Path) -> Iterator[str]:
        import tempfile

        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(folder, f"{short}/run")
            yield f"{short}/run/socket"

    def tie_to_parent(own_end: int, parents_end: int) -> None:
        import threading

        def watch() -> None:
            is_readable(own_end, None)
            os.killpg(0, signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    def has_ended(pid: int) -> bool:
        import psutil

        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return True

    is_doomed = has_ended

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


def is_readable(fd: int, milliseconds: int | None = 0) -> bool:
    poll = select.poll()
    poll.register(fd, select.POLLIN)
    return bool(poll.poll(milliseconds))


def sync_folder(folder: str | Path) -> None:
    try:
        fd = os.open(folder, os.O_RDONLY)
    except PermissionError:
        # Only a folder that can be read can be synced alone. If it cannot be written either, as
        # with another user's of mode 711, nothing in it is ours to sync.
        if os.access(folder, os.W_OK):
            os.sync()
        return
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: str | Path) -> None:
    """Create an absolute folder and its missing parents, each private and on disk."""
    if not os.path.isdir(folder):
        make_folder(parent := os.path.dirname(folder))
        os.makedirs(folder, mode=0o700, exist_ok=True)
        sync_folder(parent)


def private(path: str | Path, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def try_flock(fd: int, *, shared: bool = False) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        return True
    return False


def drop_flock(fd: int) -> None:
    """At once, whereas closing leaves the lock to any fork that has a copy of the descriptor."""
    fcntl.flock(fd, fcntl.LOCK_UN)


def try_lockf(fd: int) -> bool:
    with suppress(BlockingIOError, PermissionError):
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def lockf(fd: int, *, wait: bool = True) -> Iterator[None]:
    """Keeps other processes out, even those that share the descriptor."""
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        if not wait:
            raise
        for _ in Deadline(0.1).tries(0.001):  # No longer: its holder may be frozen.
            if try_lockf(fd):
                break
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.lockf(fd, fcntl.LOCK_UN)


def write_link(link: Path, text: str) -> None:
    """Store short text as a symbolic link: whole or not at all, and even on a full disk."""
    draft = link.with_name(f"{link.name}~{os.urandom(4).hex()}")
    draft.symlink_to(text)
    draft.replace(link)


def read_link(link: str | Path) -> str | None:
    with suppress(OSError):
        return os.readlink(link)
    return None


def lock_holder(path: Path) -> int | None:
    """The process that has `lockf` on a file. Not for that process: closing would unlock."""
    query = [fcntl.F_WRLCK if field == "type" else 0 for field in _FLOCK_FIELDS]
    try:
        with open(path, "rb", buffering=0) as file:
            reply = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(*query))
    except FileNotFoundError:
        return None
    lock = dict(zip(_FLOCK_FIELDS, _FLOCK.unpack(reply), strict=True))
    return None if lock["type"] == fcntl.F_UNLCK else int(lock["pid"])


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
