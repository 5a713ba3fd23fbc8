"""Which code this process has loaded from outside the standard library.

A file may change after it is loaded, and a stale .pyc may be loaded in its place, so the disk
cannot tell. Each module is stamped instead as it is imported, with a checksum of the very bytes
that the import read. That begins when the root imports this module, and its forks inherit it.
"""

import os
import sys
import time
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any
from zlib import crc32

_STDLIB = os.path.dirname(os.__file__) + os.sep
_PACKAGES = (f"{_STDLIB}site-packages{os.sep}", f"{_STDLIB}dist-packages{os.sep}")
_BEGAN = time.time_ns()
_ROOT = "supervisor"  # One stamp stands for all that the root had loaded before this module.
_OWN = "supervisor."  # These change together, and so with that stamp.
_GATE = "supervisor._main.gate"  # All that the gate has loaded by then, and a root has not.

# By module. Stamps in one set mean the same code; with none, nobody can tell what was loaded.
_stamps: dict[str, set[int]] = {}
_examined: set[str] = set()  # Keys of `sys.modules`.
_get_code = SourceFileLoader.get_code


def loaded() -> dict[str, list[int]]:
    """The stamps of each module, as JSON data. RuntimeError if one is in doubt."""
    _stamp_the_rest()
    for name, stamps in list(_stamps.items()):
        if not stamps:
            raise RuntimeError(f"the module {name} changed while the tree ran; restart the tree")
    return {name: sorted(stamps) for name, stamps in list(_stamps.items())}


def loaded_for_servers() -> dict[str, list[int]]:
    """`loaded` in the gate, without the parts of this package that no server would load."""
    return {name: stamps for name, stamps in loaded().items() if not name.startswith(_OWN)}


def changed(earlier: dict[str, list[int]]) -> str | None:
    """A module that is not what it was when another process called `loaded`."""
    _stamp_the_rest()
    for name in _stamps.keys() - earlier.keys():  # Such as an optional import that now succeeds.
        if not name.startswith(_OWN):
            return name
    for name, stamps in earlier.items():
        if name not in _stamps:
            _stamp_ahead(name)
        if _stamps.get(name, set()).isdisjoint(stamps):
            return name
    return None


def _note(name: str, stamps: set[int]) -> None:
    known = _stamps.setdefault(name, stamps)
    _stamps[name] = known | stamps if known & stamps else set()


def _get_code_and_stamp(loader: Any, name: str) -> Any:
    if is_stdlib(loader.path):
        return _get_code(loader, name)
    get_data, set_data = loader.get_data, loader.set_data
    stamps: set[int] = set()

    def read(path: str) -> bytes:
        data: bytes = get_data(path)
        stamps.clear()  # The source is read after a .pyc that is out of date.
        stamps.add(crc32(data))
        return data

    def write(path: str, data: bytes, **options: Any) -> None:
        stamps.add(crc32(data))  # The next process will read this .pyc, and not the source.
        set_data(path, data, **options)

    vars(loader).update(get_data=read, set_data=write)
    try:
        code = _get_code(loader, name)
    finally:
        del loader.get_data, loader.set_data
    _note(name or loader.name, stamps)
    return code


def _stamp_ahead(name: str) -> None:
    """Stamp what an import would load, and run none of it. The next snapshot needs it too."""
    spec = _find(name)
    if spec is not None and isinstance(spec.loader, SourceFileLoader):
        spec.loader.get_code(name)
    if spec is not None and name not in _stamps and (path := _file(spec)):
        _stamp_file(name, path)


def _find(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this does not import the packages on the way."""
    folders = None
    if package := name.rpartition(".")[0]:
        folders = getattr(sys.modules.get(package), "__path__", None)
        folders = folders or getattr(_find(package), "submodule_search_locations", None)
        if not folders:
            return None
    return next(filter(None, (finder.find_spec(name, folders) for finder in sys.meta_path)), None)


def _stamp_the_rest() -> None:
    """Extension modules, and those from an archive or another loader."""
    for name, path in _new_files().items():
        if name not in _stamps:
            _stamp_file(name, path)


def _stamp_file(name: str, path: str) -> None:
    status = _status(path)
    # If it is newer than the root, it may have been loaded before it changed or after.
    _note(name, {crc32(repr(status).encode())} if status[-1] < _BEGAN else set())


def _status(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return (_BEGAN,)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _new_files() -> dict[str, str]:
    found = {}
    for key in sys.modules.keys() - _examined:
        _examined.add(key)
        try:  # Not `getattr`, which would wake a lazy module.
            spec = object.__getattribute__(sys.modules.get(key), "__spec__")
        except AttributeError:
            continue
        if isinstance(spec, ModuleSpec) and (path := _file(spec)):
            found[spec.name] = path
    return found


def _file(spec: ModuleSpec) -> str | None:
    if not spec.has_location or spec.origin is None or is_stdlib(spec.origin):
        return None
    return str(getattr(spec.loader, "archive", spec.origin))


def is_stdlib(path: str) -> bool:
    path = os.fspath(path)
    return path.startswith(_STDLIB) and not path.startswith(_PACKAGES)


def _begin() -> None:
    files = [(name, _status(path)) for name, path in sorted(_new_files().items()) if name != _GATE]
    _note(_ROOT, {crc32(repr((sys.version, sys.flags.optimize, files)).encode())})
    SourceFileLoader.get_code = _get_code_and_stamp  # type: ignore[method-assign, assignment]


_begin()
