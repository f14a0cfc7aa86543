"""Parsed arrays, kept in the user's cache folder and memory-mapped afterwards."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from ..files import atomically
from .dataset import Arrays

_LAYOUT = 3  # Raise it when a reader's arrays change.


def cache_folder() -> Path:
    return Path(os.environ.get("DGLGCL_CACHE") or user_cache_path("dglgcl"))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _mapped(entry: Path) -> Arrays:
    # Copy-on-write: torch wants writable arrays, and no write reaches the file.
    return {name: np.load(entry / f"{name}.npy", mmap_mode="c") for name in (entry / "names").read_text().split()}


def cached(source: Path, files: Sequence[Path], parse: Callable[[], Arrays]) -> Arrays:
    """The arrays of `source`, parsed again only if one of its `files` changed or the entry cannot be opened."""
    versions = cache_folder() / "parsed" / _digest(str(source.resolve()))
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    entry = versions / _digest((_LAYOUT, stamps))
    versions.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(versions.with_suffix(".lock")):
        try:
            return _mapped(entry)
        except (OSError, ValueError, EOFError):
            shutil.rmtree(versions, ignore_errors=True)
        arrays = parse()
        with atomically(entry) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                np.save(draft / f"{name}.npy", array, allow_pickle=False)
            (draft / "names").write_text(" ".join(arrays))
        return _mapped(entry)
