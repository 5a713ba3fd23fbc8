"""A disk that promises no more than POSIX does.

The files are real, and play the kernel's cache. Beside them is kept what has reached the disk:
a file's content as of its last sync, and a folder's names as of its own. A rename
reaches it whole, with a sync of either folder.
"""

import errno
import fcntl
import os
import shutil
from collections import defaultdict

from supervisor._os.files import write as write_to_cache

SECTOR = 512


class File:
    def __init__(self):
        self.name = ""  # For the trace.
        self.synced = b""
        self.drafts = []  # What it has held since. The kernel may have written out any of it.
        self.dropped = set()  # Sectors whose sync failed. The kernel takes them for written.
        self.rewritten_by = None  # The process that has just written those again.

    def at_best(self, cached):
        """What is on the disk once the kernel has written all that it means to."""
        content = bytearray(cached)
        for sector in self.dropped:
            part = slice(sector * SECTOR, (sector + 1) * SECTOR)
            size = len(cached[part])
            content[part] = self.synced[part][:size].ljust(size, b"\0")
        return bytes(content)

    def fail_sync(self, cached):
        for start in range(0, len(cached), SECTOR):
            if cached[start : start + SECTOR] != self.synced[start : start + SECTOR]:
                self.dropped.add(start // SECTOR)

    def after_power_cut(self, cached, random):
        """Each sector is old or new, and of what was appended there is some first part."""
        old, new = self.synced, self.at_best(cached)
        if old == new and not self.drafts:
            return old
        size = random.choice(
            [len(old), len(new), random.randint(len(old), max(len(old), len(new)))]
        )
        content = bytearray((new + old[len(new) :])[:size])
        for start in range(0, size, SECTOR):
            sector = random.choice([old, *self.drafts, new])[start : min(size, start + SECTOR)]
            content[start : start + len(sector)] = sector
        return bytes(content)


class Disk:
    def __init__(self, kernel, mount):
        self._kernel, self._random, self._mount = kernel, kernel.random, mount
        self._files = defaultdict(File)  # By inode. A tmpfs uses no number twice.
        self._folders = {}  # By inode: each name that is on the disk, with its inode.
        self._renames = []  # Not yet synced: the entry, and each end as a folder and a name.
        self.is_full_for = self.fails_sync = None  # For `Faults` to set.

    def write(self, fd, data, offset=None):
        file = self._file(fd)
        if file.dropped:  # No program can answer for the moment after a sync has failed.
            self._kernel.check_alive()
        else:
            self._kernel.step("writes", file.name)
        size = os.fstat(fd).st_size
        start = size if _appends(fd) else os.lseek(fd, 0, os.SEEK_CUR) if offset is None else offset
        fits = len(data)
        if start + len(data) > size and self.is_full_for(file.name):
            fits = self._random.randrange(max(0, size - start), len(data))
        if start < size:
            file.drafts.append(file.at_best(_content(fd)))
        write_to_cache(fd, data[:fits], offset)
        if file.dropped and fits:
            file.dropped -= set(range(start // SECTOR, (start + fits - 1) // SECTOR + 1))
            file.rewritten_by = self._kernel.current
        self._kernel.note("writes", file.name, start, data[:fits])
        if fits < len(data):
            raise self._error(errno.ENOSPC)

    def sync(self, fd):
        file = self._file(fd)
        # The sync of what was written again belongs to that moment too.
        is_spared, file.rewritten_by = file.rewritten_by is self._kernel.current, None
        self._kernel.check_alive() if is_spared else self._kernel.step("syncs", file.name)
        self._kernel.note("syncs", file.name)
        cached = _content(fd)
        if not is_spared and self.fails_sync():
            file.fail_sync(cached)
            raise self._error(errno.EIO)
        file.synced, file.drafts = file.at_best(cached), []

    def sync_folder(self, folder):
        self._kernel.step("syncs the folder", name := _short_name(str(folder)))
        self._kernel.note("syncs the folder", name)
        if self.fails_sync():
            raise self._error(errno.EIO)
        inode = os.stat(folder).st_ino
        self._renames.sort(key=lambda own: inode not in (own[1][0], own[2][0]))
        self._keep_renames(sum(inode in (own[1][0], own[2][0]) for own in self._renames))
        self._folders[inode] = _names(folder)

    def rename(self, source, target):
        self._kernel.step("renames", name := _short_name(source))
        self._kernel.note("renames", name, "to", _short_name(target))
        entry = os.stat(source).st_ino, os.path.isdir(source)
        ends = [(os.stat(up).st_ino, name) for up, name in map(os.path.split, (source, target))]
        os.rename(source, target)
        self._renames.append((entry, *ends, source, target))

    def _keep_renames(self, count):
        for entry, (old, old_name), (new, new_name), *_ in self._renames[:count]:
            self._folders.get(old, {}).pop(old_name, None)
            self._folders.setdefault(new, {})[new_name] = entry
        del self._renames[:count]

    def synced_size(self, fd):
        return len(self._files[os.fstat(fd).st_ino].synced)

    def surely_holds(self, path):
        """What any power cut would leave of a file, if it is only appended to."""
        inode = os.stat(self._mount).st_ino
        for name in path.relative_to(self._mount).parts:
            inode, _ = self._folders.get(inode, {}).get(name, (None, None))
        return self._files[inode].synced if inode else b""

    def cut_power(self):
        """Call it when no process lives. All is built anew, from what may be on the disk."""
        if self._renames:  # Any of them may be lost.
            self._random.shuffle(self._renames)
            self._keep_renames(self._random.randint(0, len(self._renames)))
        while self._renames:
            *_, source, target = self._renames.pop()
            os.rename(target, source)
        old = f"{self._mount}.old"
        os.rename(self._mount, old)
        paths = {os.stat(old).st_ino: old}
        for folder, _, _ in os.walk(old):
            paths |= {inode: f"{folder}/{name}" for name, (inode, _) in _names(folder).items()}
        left = self._what_is_left(os.stat(old).st_ino, True, paths)
        shutil.rmtree(old)
        self.restore(left)

    def restore(self, content):
        """Begin anew with these folders and files, all on the disk."""
        self._files.clear()
        self._folders.clear()
        self._restore(self._mount, content)

    def _what_is_left(self, inode, is_folder, paths):
        """A file as bytes, and a folder as a dict. Each name is as it was synced, or as it is."""
        path = paths.get(inode)
        if not is_folder:
            file = self._files[inode]
            return file.after_power_cut(_read(path) if path else file.synced, self._random)
        old, new = self._folders.get(inode, {}), _names(path) if path else {}
        chosen = {name: self._random.choice([old, new]).get(name) for name in sorted(old | new)}
        return {name: self._what_is_left(*entry, paths) for name, entry in chosen.items() if entry}

    def _restore(self, path, left):
        if isinstance(left, bytes):
            with open(path, "wb", 0) as file:
                file.write(left)
                self._files[os.fstat(file.fileno()).st_ino].synced = left
            return
        os.mkdir(path)
        for name, inner in left.items():
            self._restore(f"{path}/{name}", inner)
        self._folders[os.stat(path).st_ino] = _names(path)

    def _file(self, fd):
        file = self._files[os.fstat(fd).st_ino]
        file.name = file.name or _short_name(os.readlink(f"/proc/self/fd/{fd}"))
        return file

    def _error(self, number):
        self._kernel.note("gets", errno.errorcode[number])
        return OSError(number, os.strerror(number))


def _appends(fd):
    return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND


def _short_name(path):
    """Without the random end of a draft's name."""
    return ".".join(os.path.basename(path).partition("partial")[0].split(".")[:2])


def _names(folder):
    with os.scandir(folder) as entries:
        return {entry.name: (entry.inode(), entry.is_dir()) for entry in entries}


def _content(fd):
    return _read(f"/proc/self/fd/{fd}")  # The descriptor itself may be for writing only.


def _read(path):
    with open(path, "rb", 0) as file:
        return file.read()
