"""Which logs have existed, so that one that is deleted is not taken for one that never was."""

import os
from contextlib import suppress
from pathlib import Path

from supervisor._os import files
from supervisor._store import paths

_SUFFIX = ".seen"


class Witnesses:
    """An empty file for each log, at the same path under the run folder.

    It needs no disk block, and unlike a dangling link it does not upset tools that copy a folder.
    A log is given by its path, which begins with the tree's directory.
    """

    def __init__(self, directory: str | Path) -> None:
        self.directory = str(directory)
        self._folder = f"{directory}/{paths.WITNESSES}"

    @classmethod
    def above(cls, path: Path) -> "Witnesses | None":
        """Those of the tree that a log or a folder lies in. The path is from `path_of`."""
        return next((cls(up) for up in path.parents if (up / paths.WITNESSES).is_dir()), None)

    @classmethod
    def path_of(cls, path: str | Path) -> Path:
        """The path by which its tree knows a log: resolved, unless a link leads out of the tree."""
        given = Path(path).absolute()
        real = given.parent.resolve() / given.name
        return (
            given if not cls.above(real) and ".." not in given.parts and cls.above(given) else real
        )

    def has_existed(self, log: str | Path) -> bool:
        return os.access(self._file(log), os.F_OK)

    def record(self, log: str | Path) -> None:
        """After the log is made. It is not synced, as every start of the server records it."""
        file = self._file(log)
        files.make_folder(os.path.dirname(file))
        os.close(files.private(file, os.O_WRONLY | os.O_CREAT))

    def clear(self, path: str | Path) -> None:
        """Forget a log, or all the logs under a folder, and have that on disk."""
        marks = [self._file(path)] if str(path).endswith(paths.LOG_SUFFIX) else self._under(path)
        for file in marks:
            with suppress(FileNotFoundError):
                os.unlink(file)
        for folder in set(map(os.path.dirname, marks)):
            with suppress(FileNotFoundError):
                files.sync_folder(folder)

    def missing(self, folder: str | Path | None = None) -> list[Path]:
        """The logs that have existed and are not there, in the whole tree or under a folder."""
        found = []
        for file in self._under(folder or self.directory):
            log = self.directory + file[len(self._folder) : -len(_SUFFIX)] + paths.LOG_SUFFIX
            # Asked again, as a log that is being moved loses its witness first.
            if not os.path.exists(log) and self.has_existed(log):
                found.append(Path(log))
        return sorted(found)

    def mark_of(self, path: str | Path) -> str:
        """A log's witness, or the folder of those of a folder's logs."""
        return self._file(path) if str(path).endswith(paths.LOG_SUFFIX) else self._mirror(path)

    def _mirror(self, path: str | Path) -> str:
        return self._folder + str(path).removeprefix(self.directory)

    def _file(self, log: str | Path) -> str:
        return self._mirror(log).removesuffix(paths.LOG_SUFFIX) + _SUFFIX

    def _under(self, folder: str | Path) -> list[str]:
        walk = os.walk(self._mirror(folder))
        return [f"{at}/{name}" for at, _, names in walk for name in names if name.endswith(_SUFFIX)]
