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
