"""Arrays that are read a piece at a time, so that they may be larger than memory."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from dglgcl._utils.budget import expect, is_large_job, new_file, noted, require_disk, scratch_folder

_BYTES_AT_ONCE = 2**24


def joined(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """`np.concatenate`."""
    if not is_large_job():
        return np.concatenate([*blocks])
    with tempfile.TemporaryFile(dir=scratch_folder()) as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
        file.flush()
        return np.asarray(noted(np.memmap(file, block.dtype, "r+"))).reshape(-1, *block.shape[1:])


def npz_arrays(path: Path, names: Iterable[str]) -> dict[str, NDArray[Any]]:
    """Those of these names that the archive has."""
    with ZipFile(path) as archive:
        sizes = {name: one.file_size for name in names for one in archive.infolist() if one.filename == f"{name}.npy"}
        expect(sum(sizes.values()))
        if is_large_job():  # They are unpacked, and then copied to the cache.
            require_disk(1.5 * sum(sizes.values()), f"reading {path}", scratch_folder())
        return {name: _member(archive, name, size) for name, size in sizes.items()}


def _member(archive: ZipFile, name: str, size: int) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        is_short = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.hasobject or (count := math.prod(shape) * dtype.itemsize) != size - file.tell():
            raise ValueError(f"{name} is not an array of numbers of the shape {shape}")
        raw = new_file(count) if is_large_job() and count > _BYTES_AT_ONCE else np.empty(count, np.uint8)
        for start in range(0, count, _BYTES_AT_ONCE):
            raw[start : start + _BYTES_AT_ONCE] = np.frombuffer(file.read(_BYTES_AT_ONCE), np.uint8)
    return raw.view(dtype).reshape(shape, order="F" if is_fortran else "C")
