"""Snapshots: a cache of a server's state at one place in its log. Any doubt discards one."""

import os
from contextlib import suppress
from typing import Any
from zlib import crc32

from supervisor._core import records
from supervisor._core.codec import describe
from supervisor._core.fingerprint import checksum, spell_code
from supervisor._core.records import Cursor
from supervisor._os import system
from supervisor._store import operator_log, paths
from supervisor._store.log import Log
from supervisor.server import Server

_INTERVAL = 8 << 10  # Bytes of log between two snapshots, at the least.
_PLACE = ("log_id", "seq", "lines", "size", "crc")


class Snapshots:
    def __init__(self, log: Log, cls: type[Server], args: tuple[Any, ...]) -> None:
        self._log = log
        # As they are before any event, and spelt out only when a snapshot is at stake.
        self._classes = [dict(vars(own)) for own in cls.__mro__ if own not in Server.__mro__]
        self.enabled = cls.snapshot is not Server.snapshot and cls.restore is not Server.restore
        # Now, as the server may change them, if only by filling a cache.
        self._args = checksum(args) if args and self.enabled else ""
        self._code: str | None = None
        self.due: float = _INTERVAL if self.enabled else float("inf")  # A size of the log.

    def load(self, verified: bool) -> tuple[Any, Cursor] | None:
        """A state and its place. `verified` says that this tree has checked the log before."""
        if not self.enabled or os.fstat(self._log.fd).st_size < _INTERVAL:
            return None
        try:
            line = paths.beside(self._log.path, "snapshot").read_bytes()
        except OSError:
            return None
        saved = records.unseal(line)
        if saved is None or not self._fits(saved, verified):
            self.discard()
            return None
        cursor = Cursor(self._log.path)
        vars(cursor).update(zip(_PLACE, saved["place"], strict=True))
        self._plan(cursor.size, len(line))
        return saved["state"], cursor

    def save(self, server: Server) -> None:
        """Never fails: without a snapshot a restart is slower, and nothing worse."""
        log, cursor = self._log, self._log.cursor
        if cursor.torn or cursor.unterminated:
            return
        try:
            text = encode_state(server.snapshot())
            fields = {
                "place": [getattr(cursor, name) for name in _PLACE],
                "code": self._fingerprint(),
                "file": self._identify(cursor.size),
            }
            line = records.seal(f'{records.to_json(fields)[:-1]},"state":{text}')
            # In place, because renaming over a file makes ext4 flush it. A torn one is ignored.
            fd = system.private(paths.beside(log.path, "snapshot"), os.O_WRONLY | os.O_CREAT)
            with open(fd, "wb") as file:
                file.write(line)
                file.truncate()
            self._plan(cursor.size, len(line))
        except Exception as error:
            operator_log.note(f"no snapshot of {log.path}: {describe(error)}")
            self.due = 2 * cursor.size

    def discard(self) -> None:
        self.due = _INTERVAL
        with suppress(OSError):
            paths.beside(self._log.path, "snapshot").unlink()

    def _plan(self, log_size: int, snapshot_size: int) -> None:
        # A large state is saved less often, so that snapshots never outweigh the log's own writes.
        self.due = log_size + max(_INTERVAL, snapshot_size)

    def _fits(self, saved: dict[str, Any], verified: bool) -> bool:
        if saved.get("code") != self._fingerprint():
            return False
        log_id, _, _, size, crc = saved["place"]
        if log_id != self._log.cursor.log_id:
            return False
        if verified and saved["file"] == self._identify(size):
            return True
        found = 0
        for offset in range(self._log.beginning().size, size, 1 << 16):
            found = crc32(os.pread(self._log.fd, min(1 << 16, size - offset), offset), found)
        return bool(found == crc)

    def _identify(self, size: int) -> list[int]:
        """Changes when the log is replaced, cut, or edited so that its lines move."""
        return [self._log.inode, crc32(os.pread(self._log.fd, 64, max(0, size - 64)))]

    def _fingerprint(self) -> str:
        """Changes with the class's code or arguments, which may give the events a new meaning."""
        if self._code is None:
            self._code = checksum((spell_code(self._classes), self._args))
        return self._code


def encode_state(state: Any) -> str:
    text = records.to_json(state)
    if records.from_json(text) != state:
        raise TypeError(
            "JSON would change the snapshot: use lists and text keys, not tuples or ints"
        )
    return text
