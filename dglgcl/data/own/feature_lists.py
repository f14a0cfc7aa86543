"""Features in JSON: each id with the numbers of the features that it has, or with a vector."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dglgcl._inputs import as_text, repeated
from dglgcl._utils.errors import InputError

from .options import ReadOptions


def read_feature_lists(path: Path, options: ReadOptions, most: int) -> tuple[Any, pa.Array]:
    try:
        pairs = json.loads(path.read_text(options.encoding), object_pairs_hook=tuple)  # A dict would hide repeats.
    except RecursionError:
        pairs = None
    if not (isinstance(pairs, tuple) and pairs):
        raise InputError(f'{path} must map each id to a list of numbers, as {{"7": [0, 12], "8": [3]}}')
    for name, row in pairs:
        if not isinstance(row, list) or not {*map(type, row)} <= {int, float}:
            raise InputError(f"{path} must map each id to a list of numbers, and {name!r} has {str(row)[:60]}")
    ids, rows = as_text([name.strip() for name, _ in pairs]), [row for _, row in pairs]
    if (again := repeated(ids)).any():
        raise InputError(f"{path} has the id {ids.filter(again)[0].as_py()!r} twice")
    sizes, values = np.array([len(row) for row in rows]), np.array([*chain.from_iterable(rows)])
    if not np.isfinite(values.astype(np.float64)).all():
        raise InputError(f"{path} holds NaN or Infinity")
    are_numbers = values.dtype.kind == "i" and values.min() >= 0
    if sizes.min() == sizes.max() > 0 and not (are_numbers and all(len({*row}) == len(row) for row in rows)):
        return values.astype(np.float32).reshape(len(rows), -1), ids
    if not are_numbers or values.max() >= most:
        raise InputError(f"{path}: the lists must be of one length, or hold whole numbers from 0 to {most - 1:,}")
    places, shape = (np.repeat(np.arange(len(rows)), sizes), values), (len(rows), values.max() + 1)
    return sp.csr_matrix((np.ones(len(values), np.float32), places), shape).sign(), ids
