"""This program's Python: how to run another like it."""

import os
import subprocess
import sys
from contextlib import nullcontext, suppress

from supervisor._core.spec import Launch
from supervisor._os import channel, files, forks
from supervisor._os.channel import Channel
from supervisor._store import hash_seed, paths
from supervisor.errors import StartError

# Set for the new interpreter, whose first line removes it. If `sys.executable` is a frozen program,
# that line never runs. The program then finds the mark, and does not launch itself without end.
_MARK = "_SUPERVISOR_LAUNCHED"
_MAIN = (
    "import sys; fd, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    f"import os; del os.environ['{_MARK}']; "
    # Imports make little garbage, so collecting during them only delays the start.
    "import gc; gc.disable(); from supervisor._main.{} import main; gc.enable(); main(int(fd))"
)


def command() -> tuple[str, ...]:
    """The interpreter, with the options that this program was given."""
    if not sys.executable or getattr(sys, "frozen", False) or _MARK in os.environ:
        raise StartError(
            f"a tree needs a Python interpreter to launch, and {sys.executable!r} is none: "
            "this program is frozen, as by PyInstaller, or embeds Python"
        )
    options: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    for name, value in sys._xoptions.items():  # That function knows only some of them.
        options.append(f"-X{name}" if value is True else f"-X{name}={value}")
    return sys.executable, "-u", *options


def import_path() -> tuple[str, ...]:
    """`sys.path`, as it must be spelt for a process in another working directory."""
    found = []
    for folder in sys.path:
        with suppress(FileNotFoundError):  # It is relative to a directory that was deleted.
            found.append(os.path.abspath(folder))
    return tuple(found)


def working_directory() -> str:
    with suppress(FileNotFoundError):
        return os.getcwd()
    return "/"


def spawn(
    launch: Launch, main: str, *, read_only: bool = False
) -> tuple["subprocess.Popen[bytes]", Channel]:
    """Run a module of `_main` in a session of its own. Returns the process, and a channel to it.

    Its output goes to the operator's log, or with `read_only` to this program's standard error.
    """
    return forks.without_forks(lambda: _spawn(launch, main, read_only))


def _spawn(launch: Launch, main: str, read_only: bool) -> tuple["subprocess.Popen[bytes]", Channel]:
    ours, theirs = channel.pair()
    log, cwd = paths.operator_log_file(launch.settings.directory), launch.working_directory
    seed_of = hash_seed.stored_environment if read_only else hash_seed.environment
    seed = seed_of(launch.settings.directory)
    try:
        with nullcontext(2) if read_only else open(log, "ab+", opener=files.private) as output:
            process = subprocess.Popen(
                [*launch.command, "-c", _MAIN.format(main), str(theirs.fd), *launch.sys_path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fd],
                cwd=cwd if os.path.isdir(f"{cwd}/.") else "/",  # It may be gone, or closed to us.
                env=seed | launch.environment | {_MARK: "1"},
                start_new_session=True,
            )
    except OSError as error:
        raise StartError(f"the supervisor cannot be launched: {error}") from None
    finally:
        theirs.close()
    return process, forks.close_in_forks(ours)
