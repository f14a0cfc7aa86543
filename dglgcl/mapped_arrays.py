"""Float32 arrays that live in files."""

import math
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from . import ranks
from .files import save_array, writing
from .progress import task


def _on_disk(folder: Path, *shape: int) -> Tensor:
    with tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # A mapped write to a full disk would kill the process.
            os.posix_fallocate(file.fileno(), 0, 4 * math.prod(shape))
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))


def compute_into(path: Path, compute: Callable[[Callable[[int, int], Tensor]], Tensor]) -> Tensor:
    """Write the result as .npy, on one rank, and map it. `compute` gets a function that makes arrays beside it."""
    if not ranks.leads():
        return compute(partial(_on_disk, path.parent if path.parent.is_dir() else Path(tempfile.gettempdir())))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = compute(partial(_on_disk, path.parent))
    with task(f"Writing {path.name}", None):
        save_array(path, rows.cpu().numpy())
    return torch.from_numpy(np.load(path, mmap_mode="c"))
