"""Digests that show damage to what is stored. They are no defence against a forger."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray


def digest_of(arrays: Iterable[NDArray[Any]], description: Any = None) -> str:
    digest = xxhash.xxh3_128(json.dumps(description).encode())
    for array in arrays:
        digest.update(repr((array.shape, array.dtype.str)).encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, 2**20), b""):
            digest.update(chunk)
    return digest.hexdigest()


def sealed(description: dict[str, Any], arrays: Iterable[NDArray[Any]]) -> dict[str, Any]:
    """The description, with a digest of itself and the arrays."""
    return description | {"digest": digest_of(arrays, description)}


def is_whole(description: dict[str, Any], arrays: Iterable[NDArray[Any]]) -> bool:
    """Only format 1 may be without a digest."""
    rest = {name: value for name, value in description.items() if name != "digest"}
    return (rest == description and rest["format_version"] == 1) or description.get("digest") == digest_of(arrays, rest)
