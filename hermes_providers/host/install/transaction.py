"""Changing files in the environment, all or none.

An installer cannot do this for us: once pip or uv has replaced a version, the old one is gone.
"""

import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Self

from hermes_providers.host.install.packages import Package


class Transaction:
    """Whatever leaves the `with` block by an exception, Ctrl-C included, is undone."""

    def __init__(self, site: Path) -> None:
        self._site = site
        self._undo: list[Callable[[], object]] = []
        self._vacated: set[Path] = set()

    def __enter__(self) -> Self:
        # On the same file system, so that putting a file back is a rename and needs no free space.
        self._aside = Path(tempfile.mkdtemp(prefix=".hermes-providers-", dir=self._site))
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            for step in reversed(self._undo):
                # A step is noted before it is taken, so the last one may have nothing to undo.
                with contextlib.suppress(FileNotFoundError):
                    step()
        shutil.rmtree(self._aside, ignore_errors=True)

    def add(self, package: Package) -> None:
        """Move in a package that was unpacked elsewhere."""
        moves = zip(package.paths(), package.paths(self._site), strict=True)
        # Metadata goes last, so that a running agent never discovers a provider whose code is on its way.
        for staged, path in sorted(moves, key=lambda move: package.info in move[1].parts):
            if staged.is_file():
                self._clear(path)
                shutil.move(staged, path)

    def drop(self, package: Package, shared: Collection[Path]) -> None:
        """Take a package out, with its bytecode and emptied folders, but for files that others list too."""
        paths = [path for path in package.paths() if path not in shared]
        for path in [*(package.site / package.info).rglob("*"), *paths]:
            if path.suffix == ".py":
                for compiled in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc"):
                    self.delete(compiled)
            self.delete(path)
        self.prune(package.site)

    def write(self, path: Path, content: bytes) -> None:
        mode = path.stat().st_mode if path.exists() else None
        self._clear(path)
        path.write_bytes(content)
        if mode is not None:
            path.chmod(mode)

    def delete(self, path: Path) -> None:
        if path.is_file() or path.is_symlink():
            kept = self._aside / str(len(self._undo))
            self._undo.append(lambda: shutil.move(kept, path))
            shutil.move(path, kept)
            self._vacated.add(path.parent)

    def prune(self, root: Path) -> None:
        """Remove the folders below `root` that deleting has emptied: Python would import them."""
        folders = {folder for deepest in self._vacated for folder in (deepest, *deepest.parents)}
        for folder in sorted((folder for folder in folders if root in folder.parents), reverse=True):
            if folder.is_dir() and not any(folder.iterdir()):
                self._undo.append(partial(folder.mkdir, exist_ok=True))
                folder.rmdir()

    def _clear(self, path: Path) -> None:
        """Make way for a new file."""
        self._make(path.parent)
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder")
        self.delete(path)
        self._undo.append(path.unlink)

    def _make(self, folder: Path) -> None:
        if not os.path.lexists(folder):
            self._make(folder.parent)
            self._undo.append(folder.rmdir)
            folder.mkdir()
        elif not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder")
