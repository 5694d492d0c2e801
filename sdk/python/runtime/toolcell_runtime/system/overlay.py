"""Shows a script's read-only folder and its data folder as one.

Servers keep their databases and logs beside `__file__`, and read bundled files by relative paths.
So a path into either folder leads to the data folder if it is written to or exists there, and to
the script's folder otherwise. Imports do not look here: a script's code stays what was loaded.
`/tmp`, unless it is granted, leads to `tmp` in the data folder.
"""

import builtins
import io
import os
import sqlite3
from collections.abc import Callable
from functools import wraps
from typing import Any

_stat, _open, _mkdir, _listdir = os.stat, io.open, os.mkdir, os.listdir
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except OSError:
        return False
    return True


class _Overlay:
    def __init__(self, script_folder: str, data_folder: str) -> None:
        self._folders = script_folder, data_folder
        self._lacks_tmp = not _exists("/tmp")

    def _counterparts(self, path: Any) -> list[str]:
        """The path as it is in the script's folder and in the data folder, if it is in either."""
        if not isinstance(path, (str, os.PathLike)) or not isinstance(os.fspath(path), str):
            return []
        full = os.path.abspath(path)
        if self._lacks_tmp and f"{full}/".startswith("/tmp/"):
            return [full, self._folders[1] + full]
        for folder in self._folders:
            if f"{full}/".startswith(f"{folder}/"):
                return [each + full.removeprefix(folder) for each in self._folders]
        return []

    def resolve(self, path: Any, writing: bool) -> Any:
        if not (both := self._counterparts(path)):
            return path
        original, own = both
        bundled = _exists(original)
        if bundled and original.endswith(".py") and os.path.abspath(path) == original:
            return path
        if original.startswith("/tmp") and not _exists(tmp := f"{self._folders[1]}/tmp"):
            _mkdir(tmp)
        if writing and not _exists(own):
            self._copy(original if bundled else os.path.dirname(original))
        return own if writing or not bundled or _exists(own) else original

    def _copy(self, original: str) -> None:
        """Gives the data folder its own copy of a bundled file, or an empty one of a folder."""
        own = self._counterparts(original)[1]
        if _exists(own) or not _exists(original):
            return
        self._copy(os.path.dirname(original))
        if _stat(original).st_mode & 0o040000:
            _mkdir(own)
        else:
            with _open(original, "rb") as source, _open(own, "wb") as copy:
                copy.write(source.read())

    def listdir(self, path: Any = ".") -> list[Any]:
        folders = list(filter(_exists, self._counterparts(path))) or [path]
        return sorted({name for folder in folders for name in _listdir(folder)})

    def redirect(self, function: Any, writes: Callable[..., Any], paths: int = 1) -> Any:
        @wraps(function)
        def redirected(*args: Any, **kwargs: Any) -> Any:
            if any(value is not None for key, value in kwargs.items() if key.endswith("dir_fd")):
                return function(*args, **kwargs)
            writing = bool(args and writes(*args[paths:], **kwargs))
            resolved = [self.resolve(path, writing) for path in args[:paths]]
            return function(*resolved, *args[paths:], **kwargs)

        return redirected


def install(script_folder: str, data_folder: str) -> None:
    overlay = _Overlay(script_folder, data_folder)

    def always(*args: Any, **kwargs: Any) -> bool:
        return True

    def never(*args: Any, **kwargs: Any) -> bool:
        return False

    def by_mode(mode: str = "r", *args: Any, **kwargs: Any) -> bool:
        return bool(set(mode) & set("wax+"))

    def by_flags(flags: int, *args: Any, **kwargs: Any) -> int:
        return flags & _WRITE_FLAGS

    builtins.open = io.open = overlay.redirect(io.open, by_mode)
    os.open = overlay.redirect(os.open, by_flags)
    os.listdir = overlay.listdir
    for name in ("stat", "lstat", "access", "scandir", "remove", "unlink", "rmdir", "utime"):
        setattr(os, name, overlay.redirect(getattr(os, name), never))
    os.mkdir = overlay.redirect(os.mkdir, always)
    os.rename = os.replace = overlay.redirect(os.replace, always, paths=2)

    connect_in_place = sqlite3.connect

    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        is_file = database not in ("", ":memory:") and not kwargs.get("uri")
        path = overlay.resolve(database, writing=True) if is_file else database
        return connect_in_place(path, *args, **kwargs)

    sqlite3.connect = connect
