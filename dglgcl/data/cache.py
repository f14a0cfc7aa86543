"""Parsed arrays, kept in the user's cache folder and memory-mapped afterwards."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from dglgcl._utils.digests import digest_of
from dglgcl._utils.files import atomically, save_array
from dglgcl._utils.progress import Progress

from .assembly import Arrays

_CHECKSUMS = "checksums.json"
_LAYOUT = 7  # Raise it when a reader's arrays change.


def cache_folder() -> Path:
    return Path(os.environ.get("DGLGCL_CACHE") or user_cache_path("dglgcl"))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _mapped(entry: Path) -> Arrays:
    """The kernels trust these arrays, so one wrong bit could crash a run or change it unseen."""
    checksums = json.loads((entry / _CHECKSUMS).read_bytes())
    # Copy-on-write: torch wants writable arrays, and no write reaches the file.
    arrays = {name: np.load(entry / f"{name}.npy", mmap_mode="c") for name in checksums}
    if any(digest_of([array]) != checksums[name] for name, array in arrays.items()):
        raise ValueError("a checksum differs")
    return arrays


def cached(
    source: Path, files: Sequence[Path], parse: Callable[[], Arrays], progress: Progress, options: object = None
) -> Arrays:
    """The arrays of `source`, parsed again only if one of its `files` changed or the entry is damaged."""
    versions = cache_folder() / "parsed" / _digest((str(source.resolve()), options))
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    entry = versions / _digest((_LAYOUT, stamps))
    versions.parent.mkdir(parents=True, exist_ok=True)
    with progress.task(f"Reading {source.name}"), FileLock(versions.with_suffix(".lock")):
        with contextlib.suppress(Exception):  # Damage to a header can surface as nearly any error.
            return _mapped(entry)
        if entry.exists():
            progress.notice(f"The cached copy of {source} is damaged, so it is read again")
        shutil.rmtree(versions, ignore_errors=True)
        arrays = parse()
        with atomically(entry) as draft:
            draft.mkdir()
            for name, array in arrays.items():
                save_array(draft / f"{name}.npy", array)
            (draft / _CHECKSUMS).write_text(json.dumps({name: digest_of([array]) for name, array in arrays.items()}))
        return _mapped(entry)


@dataclass(frozen=True)
class BoundedCache:
    """Arrays that can be computed again. Past `most_bytes`, those that were used longest ago are removed."""

    folder: Path
    most_bytes: int

    def get(self, key: object) -> NDArray[Any] | None:
        path = self.folder / f"{_digest(key)}.npz"
        with contextlib.suppress(Exception), path.open("rb") as file:  # The archive's checksum finds any damage.
            array = np.load(file)["array"]
            with contextlib.suppress(OSError):
                path.touch()
            return array
        return None

    def put(self, key: object, array: NDArray[Any]) -> None:
        with contextlib.suppress(OSError):
            with atomically(self.folder / f"{_digest(key)}.npz") as draft:
                np.savez(draft, array=array)
            newest_first = sorted(self.folder.glob("*.npz"), key=lambda file: -file.stat().st_mtime_ns)
            for file, total in zip(
                newest_first, np.cumsum([file.stat().st_size for file in newest_first]), strict=True
            ):
                if total > self.most_bytes:
                    file.unlink()
