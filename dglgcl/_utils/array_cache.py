"""The user's cache folder, and arrays in it that can be computed again."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from .files import atomically


def cache_folder() -> Path:
    return Path(os.environ.get("DGLGCL_CACHE") or user_cache_path("dglgcl"))


def short_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class BoundedCache:
    """Arrays that can be computed again. Past `most_bytes`, those that were used longest ago are removed."""

    folder: Path
    most_bytes: int

    def get(self, key: object) -> NDArray[Any] | None:
        path = self.folder / f"{short_digest(key)}.npz"
        with contextlib.suppress(Exception), path.open("rb") as file:  # The archive's checksum finds any damage.
            array = np.load(file)["array"]
            with contextlib.suppress(OSError):
                path.touch()
            return array
        return None

    def put(self, key: object, array: NDArray[Any]) -> None:
        with contextlib.suppress(OSError):
            with atomically(self.folder / f"{short_digest(key)}.npz") as draft:
                np.savez(draft, array=array)
            newest_first = sorted(self.folder.glob("*.npz"), key=lambda file: -file.stat().st_mtime_ns)
            for file, total in zip(
                newest_first, np.cumsum([file.stat().st_size for file in newest_first]), strict=True
            ):
                if total > self.most_bytes:
                    file.unlink()
