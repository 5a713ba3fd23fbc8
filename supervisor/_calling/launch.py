"""Launching a root: a fresh interpreter, in a session of its own."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from supervisor._calling import interpreter
from supervisor._calling.connection import Connection, first_message
from supervisor._core import codec, policy
from supervisor._core.fingerprint import checksum
from supervisor._core.messages import Boot
from supervisor._core.spec import Launch, Settings, Spec
from supervisor._os import files
from supervisor._os.mailbox import LOST
from supervisor._os.stall import Stall
from supervisor._store import operator_log, paths, refused_code
from supervisor._store.directory import check_owner
from supervisor.errors import StartError


def from_here(spec: Spec, settings: Settings) -> Launch:
    """A launch with this program's interpreter, code, environment and working directory."""
    command, sys_path = interpreter.command(), interpreter.import_path()
    code_id = checksum((sys.prefix, command[1:], sys_path, _in_brief(spec)))
    cwd = interpreter.working_directory()
    launch = Launch(spec, settings, command, sys_path, dict(os.environ), cwd, code_id)
    launch = launch._replace(made=time.time_ns(), checksums=refused_code.checksums())
    if (size := len(codec.dumps(launch))) > codec.MAX_MESSAGE - 4096:
        raise StartError(f"the children's code and arguments are too large: {size:,} bytes")
    return launch


def _in_brief(spec: Spec) -> object:
    own = spec._replace(code=b"", children=(), moved=())
    return crc32(spec.code), own, [*map(_in_brief, spec.children)]


def prepare_directory(directory: Path) -> None:
    folder = paths.run_folder(directory)
    try:
        files.make_folder(folder)
    except OSError as error:
        raise StartError(f"cannot use {directory} as a directory: {error.strerror}") from None
    check_owner(directory)
    if folder.lstat().st_mode & 0o077:
        folder.chmod(0o700)


def launch_root(boot: Boot) -> Connection | None:
    """A connection to a new root, or None if it gave way to another or was killed."""
    settings = boot.launch.settings
    root, ours = interpreter.spawn(boot.launch, "root")
    try:
        limit = policy.start_limit(settings.timeout)
        with suppress(*LOST):
            ours.send(codec.dumps(boot))
            if (message := first_message(ours, Stall(root.pid), limit)) is None:
                raise StartError(f"the supervisor did not start within {limit:g} s")
            return Connection(ours, message, root)
    except BaseException:
        root.kill()
        root.wait()
        raise
    if root.wait() > 0:
        raise StartError(f"the supervisor cannot start:\n{operator_log.tail(settings.directory)}")
    return None
