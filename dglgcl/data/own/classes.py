"""From the text of each node's label to a class number."""

import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from dglgcl._inputs import match_key, numbered
from dglgcl.data.targets import UNLABELLED

from . import words
from .options import ReadOptions


def _whole_values(texts: tuple[str, ...]) -> list[int] | None:
    """None where the labels are names. 01 beside 1 is a name."""
    if not all(words.is_whole(text) and len(text) <= 18 for text in texts):
        return None
    digits = [text.replace(",", ".").partition(".")[0] for text in texts]
    return list(map(int, digits)) if len(set(digits)) == len(set(map(int, digits))) else None


def read_classes(cells: pa.Array, path: Path, options: ReadOptions) -> tuple[Tensor, Any, list[str]]:
    """The labels, the classes' names, and notes. Whole numbers from 0 are themselves; others are numbered in order."""
    unknown, notes = ["", *([options.unknown, f"{options.unknown}.0"] if options.unknown else [])], []
    cells = pc.if_else(pc.is_in(cells, pa.array(unknown)), None, cells)
    distinct, place = numbered(match_key(cells.drop_null()))
    names = tuple(pc.utf8_normalize(distinct, "NFC").to_pylist())
    spellings = {unicodedata.normalize("NFKC", name).casefold().rstrip("."): name for name in names}
    values, alike = _whole_values(names), sorted({*names} - {*spellings.values()})
    if alike and not (values or options.column):
        cause = f"{alike[0]!r} differs from another label only in its case or a period; mend it, or keep both as typed"
        raise options.ask(path, cause, "column=NAME")
    negative = sorted({value for value in values or () if value < 0})
    told = options.unknown == "nothing" or (options.unknown is not None and len(negative) > 1)
    if values and negative and (told or set(values) == {-1, 1}):
        order, ranks = np.unique(values, return_inverse=True)
        values, names, place = None, tuple(map(str, order)), ranks[place]
    elif len(negative) > 1:
        raise options.ask(path, f"{negative} may be classes or missing", "unknown=nothing", f"unknown={negative[0]}")
    elif negative:
        notes = [f"{path.name}: {negative[0]} means no label; if it is a class, add {options.flag('unknown=nothing')}"]
    labels = np.full(len(cells), UNLABELLED)
    labels[words.flags(cells.is_valid())] = np.array(values)[place] if values else place
    return torch.from_numpy(labels), None if values else names, notes
