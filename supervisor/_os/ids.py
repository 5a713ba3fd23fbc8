"""Random ids and processes' ids. Like `clock`'s, these functions are replaced in tests."""

import os
from collections.abc import Callable

pid: Callable[[], int] = os.getpid
parent_pid: Callable[[], int] = os.getppid


def random_hex(size: int) -> str:
    """Of so many bytes. From the kernel, as forks would share a generator's state."""
    return os.urandom(size).hex()
