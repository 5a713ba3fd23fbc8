"""Launching a root: a fresh interpreter, in a session of its own."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from supervisor._calling.connection import Connection, first_message
from supervisor._core import codec, policy
from supervisor._core.fingerprint import checksum
from supervisor._core.messages import Boot
from supervisor._core.spec import Launch, Settings, Spec
from supervisor._os import channel, forks, system
from supervisor._os.channel import Channel
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST
from supervisor._store import operator_log, paths
from supervisor.errors import StartError

_MAIN = (
    "import sys; fd, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "from supervisor._main import root; root.main(int(fd))"
)


def from_here(spec: Spec, settings: Settings) -> Launch:
    """A launch with this program's interpreter, code, environment and working directory."""
    sys_path = tuple(map(os.path.abspath, sys.path))
    code_id = checksum((sys.prefix, sys_path, spec))
    command = (sys.executable, "-u")
    return Launch(spec, settings, command, sys_path, dict(os.environ), os.getcwd(), code_id)


def prepare_directory(directory: Path) -> None:
    folder = paths.run_folder(directory)
    try:
        system.make_folder(folder)
        status = folder.lstat()
    except OSError as error:
        raise StartError(f"cannot use {directory} as a directory: {error.strerror}") from None
    # Whoever can reach the socket can run code as its owner, and the other way round.
    if status.st_uid != os.geteuid():
        raise StartError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        folder.chmod(0o700)


def launch_root(boot: Boot) -> Connection | None:
    """A connection to a new root, or None if it gave way to another or was killed."""
    settings = boot.launch.settings
    root, ours = forks.without_forks(lambda: _spawn(boot.launch))
    try:
        limit = policy.start_limit(settings.timeout)
        with suppress(*LOST):
            ours.send(codec.dumps(boot))
            if (message := first_message(ours, Deadline(), limit)) is None:
                raise StartError(f"the supervisor did not start within {limit:g} s")
            return Connection(ours, message, root)
    except BaseException:
        root.kill()
        root.wait()
        raise
    if root.wait() > 0:
        raise StartError(f"the supervisor cannot start:\n{operator_log.tail(settings.directory)}")
    return None


def _spawn(launch: Launch) -> tuple["subprocess.Popen[bytes]", Channel]:
    ours, theirs = channel.pair()
    log = paths.operator_log_file(launch.settings.directory)
    try:
        with open(log, "ab+", opener=system.private) as output:
            root = subprocess.Popen(
                [*launch.command, "-c", _MAIN, str(theirs.fd), *launch.sys_path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fd],
                env=launch.environment,
                start_new_session=True,
            )
    except OSError as error:
        raise StartError(f"the supervisor cannot be launched: {error}") from None
    finally:
        theirs.close()
    return root, forks.close_in_forks(ours)
