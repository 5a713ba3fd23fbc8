"""Where listed servers and families keep their data, and what a spec may say of old paths."""

from collections.abc import Iterable
from typing import NamedTuple

from supervisor._core.spec import Kind, Spec, is_within


class Place(NamedTuple):
    path: str
    kind: Kind
    at: str  # A server's log or a family's folder, within the directory.


class Move(NamedTuple):
    old: Place
    new: Place

    def path_after(self, path: str) -> str:
        return self._after(path, self.old.path, self.new.path)

    def log_after(self, log: str) -> str:
        return self._after(log, self.old.at, self.new.at)

    def _after(self, name: str, old: str, new: str) -> str:
        is_members = self.old.kind == "family" and name.rpartition("/")[0] == old
        return new + name[len(old) :] if name == old or is_members else name


def check_claims(formerly: Iterable[str], retired: Iterable[str]) -> None:
    """Each old path has one meaning. This holds for any part of a tree, wherever it is put."""
    claimed: list[str] = []
    for old in formerly:
        for other in claimed:
            if is_within(old, other) or is_within(other, old):
                raise ValueError(
                    f"formerly= claims {max(old, other)!r} twice; its data can go to one child only"
                )
        claimed.append(old)
    for old in retired:
        if old in claimed:
            raise ValueError(
                f"{old!r} is both in retired= and in a formerly=; keep formerly= for its data "
                "to go on, or retired= to drop it"
            )


def check_not_listed(root: Spec) -> None:
    """Only the root knows its descendants' paths."""
    formerly = [old for spec in root.workers().values() for old in spec.formerly]
    for option, old_paths in ("formerly", formerly), ("retired", root.all_retired()):
        for old in old_paths:
            if root.find(old):
                raise ValueError(
                    f"{option}= names {old!r}, which is still listed; it takes paths from the "
                    "root that the tree no longer has"
                )
