"""Checking users' node ids, masks and classes."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dglgcl._utils.errors import InputError


def _array(values: Any) -> NDArray[Any]:
    return values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)


def whole_numbers(values: Any, what: str) -> Tensor:
    """As int64. Floats pass only if nothing is lost."""
    array = _array(values)
    if array.dtype.kind not in "biuf" or (
        array.dtype.kind == "f" and not np.all(np.nan_to_num(array, nan=0.5) % 1 == 0)
    ):
        raise InputError(f"{what} must be whole numbers, and these {array.dtype} values are not")
    return torch.from_numpy(np.array(array, np.int64, order="C"))


def row_numbers(nodes: Any, num_nodes: int, what: str) -> Tensor:
    """From a list of row numbers or a mask. Older DGL data sets keep their masks as uint8."""
    array = _array(nodes)
    if array.shape == (num_nodes,) and array.dtype in (bool, np.uint8) and array.max() <= 1:
        array = np.flatnonzero(array)
    if array.ndim != 1 or not len(array) or array.dtype.kind not in "iu":
        raise InputError(f"{what} must be a non-empty list of row numbers, or a mask with a value for each node")
    if not 0 <= array.min() <= array.max() < num_nodes:
        raise InputError(
            f"{what}: the row numbers go from {array.min()} to {array.max()}, outside 0 to {num_nodes - 1}"
        )
    return whole_numbers(array, what)
