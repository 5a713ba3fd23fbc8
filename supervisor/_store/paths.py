"""Where a tree keeps its files."""

import re
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

LOG_SUFFIX = ".jsonl"
COMPANIONS = ("snapshot", "torn", "lost", "pending")  # The kinds of file that move with their log.
GATE_PREFIX = "gate-"
HASH_SEED = ".supervisor/hash-seed"
LAYOUT = ".supervisor/layout"
OVERRUNS = ".supervisor/overruns"
PAUSE = ".supervisor/pause"
PROCESSES = ".supervisor/processes"
WITNESSES = ".supervisor/witnesses"
_UNSAFE = re.compile(r"[^a-z0-9_]+")


def digest(text: str) -> str:
    import hashlib  # It loads OpenSSL, which most trees can do without.

    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def file_name(name: str) -> str:
    """A file name that is this name's alone, even where the file system ignores case."""
    letters = normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = _UNSAFE.sub("-", letters.lower()).strip("-")[:40]
    return name if name and plain == name else f"{plain}+{digest(name)}"


def log_of(path: str, placed: str) -> str:
    """A child's log within the directory: where its spec has placed it, or else by its path."""
    return placed or log_name(path.split("/"))


def log_name(names: Iterable[str]) -> str:
    """The log for the last name, in one folder for each name before it."""
    return "/".join(map(file_name, names)) + LOG_SUFFIX


def beside(log: str | Path, kind: str) -> Path:
    """A log's companion file, such as its "snapshot" or its "torn" records."""
    return Path(log).with_suffix(f".{kind}")


def companion(log: str, kind: str) -> str:
    """`beside` for a server's start, where a `Path` would copy some forty pages of the fork."""
    return f"{log.removesuffix(LOG_SUFFIX)}.{kind}"


def operator_log_file(directory: Path) -> Path:
    return directory / "supervisor.log"


def run_folder(directory: Path) -> Path:
    """Holds all that is the tree's own, and not one server's: the socket, the lease and so on."""
    return directory / ".supervisor"


def gate_folder(directory: Path, gate_id: str) -> str:
    """Holds the snapshots that the gate has saved for one launch, until their servers start."""
    return f"{directory}/.supervisor/{GATE_PREFIX}{gate_id}"


def lock_file(directory: Path) -> Path:
    return run_folder(directory) / "lock"


def preload_file(directory: Path) -> Path:
    return run_folder(directory) / "preload"
