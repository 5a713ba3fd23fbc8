"""Runs a package's command in a fork of an interpreter that has imported it already.

Each command is still a process of its own, with its own arguments, environment, folder and exit.
It is only spared the imports, which are most of what a short command costs.
"""

import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from tempfile import TemporaryFile


def read_at_start(env):
    """The variables that a fork is too late for. A command that changes one starts afresh."""
    return {name: env[name] for name in env if name.startswith(("PYTHON", "LC_", "LANG"))}


class WarmInterpreter:
    def __init__(self, package, imports, env):
        self._package, self._settings = package, read_at_start(env)
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, package, *imports],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=env | {"ORDERS": str(theirs.fileno())},
            )

    def close(self):
        self._socket.close()
        self._process.wait(30)

    def run(self, args, *, input, cwd, env, timeout):
        """As `subprocess.run` of `python -m package`, with text captured. Threads may share it."""
        command = [self._package, *map(str, args)]
        if read_at_start(env) != self._settings:
            options = {"input": input, "cwd": cwd, "env": env, "timeout": timeout, "text": True}
            return subprocess.run([sys.executable, "-m", *command], capture_output=True, **options)
        with ExitStack() as stack:
            files = [stack.enter_context(TemporaryFile("w+")) for _ in range(4)]
            stdin, stdout, stderr, order = files
            for file, text in (stdin, input), (order, json.dumps([command, str(cwd), env])):
                file.write(text), file.seek(0)
            status, theirs = map(stack.enter_context, socket.socketpair())
            socket.send_fds(self._socket, [b"!"], [file.fileno() for file in (*files, theirs)])
            theirs.close()
            status.settimeout(timeout)
            code = int(status.recv(16))
            stdout.seek(0), stderr.seek(0)
            return subprocess.CompletedProcess(command, code, stdout.read(), stderr.read())


def reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def await_order(orders):
    """Returns in a new process for each order, with that order's descriptors."""
    signal.signal(signal.SIGCHLD, reap)
    while fds := socket.recv_fds(orders, 1, 5)[1]:
        if os.fork() == 0:
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            *files, status = fds
            if pid := os.fork():
                os.write(status, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os._exit(0)
            os.close(status)
            return files
        for fd in fds:
            os.close(fd)
    sys.exit()


def main(package, *imports):
    for name in imports:
        import_module(name)
    gc.freeze()  # Or each command's exit would copy every page.
    *streams, order = await_order(socket.socket(fileno=int(os.environ["ORDERS"])))
    for number, fd in enumerate(streams):
        os.dup2(fd, number), os.close(fd)
    with open(order) as file:
        sys.argv, cwd, env = json.load(file)
    os.chdir(cwd), sys.path.insert(0, cwd)
    os.environ.clear(), os.environ.update(env)
    runpy.run_module(package, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
