"""A member's entry in its family's index, which may say too much and never too little."""

from contextlib import suppress

from supervisor._core.bookkeeping import AT_ONCE, Bookkeeping
from supervisor._core.spec import Settings
from supervisor._store.directory import is_in_place, why_lost
from supervisor._store.index import Entry, Index
from supervisor._store.log import LogUnsafe, disk_error
from supervisor.errors import DiskError


class IndexEntry:
    def __init__(self, settings: Settings, path: str) -> None:
        family, _, self._name = path.rpartition("/")
        self._settings, self._index = settings, Index.of_family(settings.directory, family)
        self.written = self._index.get(self._name)
        self._is_in_doubt = False  # A write failed, and may have replaced `written` all the same.

    def cover(self, due: float | None, has_letters: bool = False) -> None:
        """Before a write that calls for this. Raises `DiskError`."""
        wider = self.written.merged(Entry(self._name, due, has_letters))
        if wider != self.written or (self._is_in_doubt and (due is not None or has_letters)):
            self._put(wider)

    def correct(
        self, bookkeeping: Bookkeeping, is_in_call: bool, waits_for: frozenset[str]
    ) -> None:
        """When all records are on disk."""
        due = AT_ONCE if is_in_call else bookkeeping.next_due(but_to=waits_for)
        exact = Entry(self._name, due, bool(bookkeeping.letters), tuple(sorted(waits_for)))
        if exact != self._index.get(self._name):
            with suppress(DiskError):
                self._put(exact)
        else:
            self.written = exact

    def _put(self, entry: Entry) -> None:
        check_directory(self._settings)
        try:
            self._index.put(entry)
        except OSError as cause:
            self._is_in_doubt = True
            what = f"cannot write the index entry of {self._name!r}"
            raise disk_error(what, cause, maybe_applied=False) from None
        self.written, self._is_in_doubt = entry, False


def check_directory(settings: Settings) -> None:
    """Before making a file, which would otherwise land in whatever has the directory's name."""
    if not is_in_place(settings):
        raise LogUnsafe(why_lost(settings))
