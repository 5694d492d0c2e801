"""Keeps the library's files in memory, because a snapshot has only the modules imported so far."""

import importlib.metadata
import io
import os
import sys
import zipfile
from collections.abc import Iterator
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.resources.abc import TraversableResources
from importlib.util import spec_from_file_location
from types import ModuleType

_USELESS_FOLDERS = {
    "__pycache__", "_pyrepl", "bin", "curses", "ensurepip", "idlelib", "licenses", "pydoc_data",
    "sboms", "test", "tkinter", "turtledemo", "venv",
}  # fmt: skip
_USELESS_ENDINGS = (".pyi", ".a", ".c", ".whl", "RECORD")


class Archive:
    """A compressed copy of some folders, which serves imports from their original paths."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            for folder in folders:
                for parent, children, files in os.walk(folder):
                    children[:] = sorted(set(children) - _USELESS_FOLDERS)
                    for name in sorted(files):
                        if not name.endswith(_USELESS_ENDINGS):
                            packed.write(f"{parent}/{name}")
        self._root = zipfile.Path(zipfile.ZipFile(buffer))
        self._distributions = [
            entry
            for folder in folders
            for entry in self.at(folder).iterdir()
            if entry.name.endswith(".dist-info")
        ]

    def at(self, path: str) -> zipfile.Path:
        return self._root / path.lstrip("/")

    def install(self) -> None:
        sys.path_hooks.insert(0, self._finder_for)
        sys.path_importer_cache.clear()
        sys.meta_path.append(self)

    def _finder_for(self, folder: str) -> _Finder:
        if not any(f"{folder}/".startswith(f"{root}/") for root in self.folders):
            raise ImportError(folder)
        return _Finder(self, folder)

    def find_spec(self, *request: object) -> None:
        """Finds nothing: the archive is on `sys.meta_path` only for `find_distributions`."""

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context
    ) -> Iterator[importlib.metadata.Distribution]:
        wanted = (context.name or "").lower().replace("-", "_")
        for entry in self._distributions:
            if wanted in ("", entry.name.partition("-")[0].lower()):
                yield importlib.metadata.PathDistribution(entry)


class _Finder:
    def __init__(self, archive: Archive, folder: str) -> None:
        self._archive = archive
        self._folder = folder

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = f"{self._folder}/{name.rpartition('.')[2]}"
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if self._archive.at(path).exists():
                return spec_from_file_location(name, path, loader=_Loader(self._archive, path))
        return None


class _Loader(SourceLoader, TraversableResources):  # type: ignore[misc]
    def __init__(self, archive: Archive, path: str) -> None:
        self._archive = archive
        self._path = path

    def get_filename(self, fullname: str) -> str:
        return self._path

    def get_data(self, path: str) -> bytes:
        return self._archive.at(path).read_bytes()

    def get_resource_reader(self, name: str) -> TraversableResources:
        return self

    def files(self) -> zipfile.Path:
        return self._archive.at(os.path.dirname(self._path))
