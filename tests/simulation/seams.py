"""Every place where the simulation reaches into the product."""

import os
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from supervisor._calling import link, session, tree
from supervisor._core import codec, context
from supervisor._main import child, ending
from supervisor._os import clock, files, forks, ids, mailbox, polling, system
from supervisor._serving import loaded_code, snapshots
from supervisor._store import backup, operator_log
from supervisor._store.reader import LogReader
from supervisor._supervising import supervisor
from supervisor._supervising.child import Child
from tests.simulation import bank, stand_ins, watch
from tests.simulation.kernel import Poll

SNAPSHOT_INTERVAL = 2000  # Bytes.


@contextmanager
def installed(world):
    with ExitStack() as undo:
        parts = _time_and_chance, _files, _sockets, _processes, _globals, _sameness, watch.seams
        for part in parts:
            for owner, replacements in part(world, world.kernel).items():
                for name, replacement in replacements.items():
                    undo.callback(setattr, owner, name, getattr(owner, name))
                    setattr(owner, name, replacement)
        yield


def _time_and_chance(world, kernel):
    return {
        clock: {"monotonic": lambda: kernel.time, "now": kernel.now, "sleep": kernel.wait},
        ids: {
            "pid": lambda: kernel.current.pid,
            "parent_pid": lambda: kernel.current.parent.pid,
            "random_hex": lambda size: kernel.random.randbytes(size).hex(),
        },
        backup: {"random": kernel.random},
        bank: {"world": world},
    }


def _files(world, kernel):
    def keep_open(path, flags):
        kernel.current.descriptors.add(fd := os.open(path, flags))
        return fd

    def close(fd):
        kernel.current.descriptors.remove(fd)
        os.close(fd)

    def as_step(act, role=None):
        def step(*args, **kwargs):
            if kernel.current and role in (None, kernel.current.role):
                kernel.step(act.__name__)
            return act(*args, **kwargs)

        return step

    def if_alive(act):
        return lambda *args: kernel.check_alive() or act(*args)

    disk = world.disk
    return {
        files: {
            "write": disk.write,
            "sync": disk.sync,
            "sync_folder": disk.sync_folder,
            "rename": disk.rename,
            "keep_open": keep_open,
            "close": close,
            "private": if_alive(files.private),
        },
        os: {
            "link": as_step(os.link),
            "replace": as_step(os.replace),
            "unlink": as_step(os.unlink),
            "ftruncate": if_alive(os.ftruncate),
            # Or a backup would see all files at one instant, and need no pause.
            "stat": as_step(os.stat, "backup"),
        },
        Path: {"read_bytes": as_step(Path.read_bytes, "backup")},
        snapshots: {"_INTERVAL": SNAPSHOT_INTERVAL},
    }


def _sockets(world, kernel):
    """They are real, so that hang-ups, resets and passed descriptors are the kernel's own."""

    class Socket(mailbox._Socket):
        def __init__(self, *args):
            socket.socket.__init__(self, *args)
            kernel.current.own(self)

        def send(self, *args):
            kernel.step("sends") if kernel.current.role == "server" else kernel.run_on()
            return socket.socket.send(self, *args)

        def sendmsg(self, *args):
            kernel.check_alive()
            return socket.socket.sendmsg(self, *args)

    return {mailbox: {"_Socket": Socket}, polling: {"new": partial(Poll, kernel)}}


def _processes(world, kernel):
    def kill(pid, number=signal.SIGKILL, *, group=False):
        kernel.check_alive()
        if (process := kernel.processes.get(pid)) and number == signal.SIGCONT:
            process.frozen_until = 0.0
        elif process:
            kernel.kill(process)

    def scheduling(pid):
        process = kernel.processes.get(pid)
        return "stopped" if process and kernel.is_frozen(process) else "blocked", 0.0

    def note(text):
        kernel.note("notes:", text)
        world.history.notes.append(text)

    def run_server(stop, *stages):
        try:
            for stage in stages:
                stage()
        except bank.Bug:
            watch.no_answer_is_held(world, "a crash")
            raise

    return {
        system: {
            "kill": kill,
            "scheduling": scheduling,
            "has_ended": lambda pid: pid not in kernel.processes,
            "is_doomed": lambda pid: pid not in kernel.processes or kernel.processes[pid].is_doomed,
            "descriptor_limit": lambda: 1024,
            "set_descriptor_limit": _ignore,
            "set_title": _ignore,
        },
        forks: {"in_each_fork": _ignore, "close_in_forks": lambda opened: opened},
        ending: {"run_server": run_server},
        child: {"Forker": partial(stand_ins.Forker, kernel)},
        supervisor: {"Loop": partial(stand_ins.Loop, kernel), "Spares": stand_ins.Spares},
        session: {"Client": lambda *_: stand_ins.Client(kernel, world.root)},
        operator_log: {"note": note, "speaker": ""},
    }


def _globals(world, kernel):
    """Those that each process has for itself. The kernel swaps `context.runtime`."""

    def per_process(function):
        def cached(*args):
            caches = kernel.current.caches
            if (function, args) not in caches:
                caches[function, args] = function(*args)
            return caches[function, args]

        return cached

    def per_thread(real):
        return lambda: (kernel.current and kernel.current.thread) or real()

    def new_session():
        return session.Session(world.root.launch.spec, world.root.launch.settings)

    return {
        context: {"launch": None, "open_tree": None, "link_to": None},
        link: {"get_ident": per_thread(threading.get_ident)},
        threading: {"current_thread": per_thread(threading.current_thread)},
        child: {"_open_tree": tree.this_tree},
        tree: {
            "inside": per_process(new_session),
            "link_inside": per_process(tree.link_inside.__wrapped__),
            "_proxy_inside": per_process(tree._proxy_inside.__wrapped__),
        },
    }


def _sameness(world, kernel):
    """Keeps addresses, inode numbers and the paths of source files from steering a run."""
    listdir, stamp, numbers = os.listdir, LogReader._stamp, {}

    def renumbered_stamp(*args):
        inode, *rest = stamp(*args)
        return [numbers.setdefault(inode, len(numbers)), *rest]

    return {
        Child: {"__hash__": lambda child: child.order},
        os: {"listdir": lambda folder: sorted(listdir(folder))},
        LogReader: {"_stamp": renumbered_stamp},
        loaded_code: {"loaded": dict, "changed": _ignore},
        codec: {"format_traceback": codec.describe, "describe_in_full": codec.describe},
    }


def _ignore(*args):
    pass
