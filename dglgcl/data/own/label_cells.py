"""From the text of each node's label to a task: classes, amounts to predict, or several labels for a node."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from dglgcl._inputs import match_key
from dglgcl._utils.limits import require_memory

from . import words
from .classes import read_classes
from .options import ReadOptions

BETWEEN_LABELS = "\x1f"
"""Joins a node's labels where the file's form has parted them, so that no mark inside a label parts it again."""
FRACTION = r"^-?[0-9]*\.[0-9]*[1-9]"
_FEW_VALUES, _MANY_CLASSES = 8, 50
_AMOUNT = r"^[+-]?((0|[1-9][0-9]*)([.,][0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_WHOLE = r"^[+-]?[0-9]+([.,]0*)?$"


class Labels(NamedTuple):
    values: Tensor | None
    metric: str = "accuracy"
    names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


def count_distinct(cells: pa.Array) -> int:
    return pc.count_distinct(match_key(cells)).as_py()


def joined(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.list_(pa.string())), BETWEEN_LABELS).cast(pa.large_string())


def _parts(lists: pa.Array) -> pa.Array:
    return pc.utf8_trim(pc.list_flatten(lists), " \t'\"")


def as_lists(cells: pa.Array, task: str | None) -> pa.Array | None:
    """Each cell's labels, if there are several. A mark parts them only if the parts recur, unlike names or prose."""
    present = cells.drop_null()
    if words.matches(present, BETWEEN_LABELS).any():
        return pc.split_pattern(cells, BETWEEN_LABELS)
    if task in ("classes", "regression") or not len(present):
        return None
    # Python's lists and sets, as pandas writes them.
    if words.matches(present, r"^[\[({].*[\])}]$").all() and words.matches(present, ",").any():
        return pc.split_pattern(pc.utf8_slice_codeunits(cells, 1, -1), ",")
    for mark in "|;," + " " * bool(words.matches(present, "^[0-9 ]*$").all()):
        if not pc.any(pc.match_substring(present, mark)).as_py():
            continue
        if task:
            return pc.split_pattern(cells, mark)
        parts = _parts(pc.split_pattern(distinct := present.unique(), mark))
        count, alone = count_distinct(parts), pc.any(pc.is_in(parts, distinct)).as_py()
        recur = count < len(parts) and count <= 0.75 * len(pc.list_flatten(pc.split_pattern(present, mark)))
        is_short = pc.mean(pc.count_substring(parts, " ")).as_py() < 3
        if recur and is_short and (mark in "|;" or (alone and count < len(distinct))):
            return pc.split_pattern(cells, mark)
    return pc.split_pattern(cells, BETWEEN_LABELS) if task else None


def _several(lists: pa.Array, path: Path, options: ReadOptions) -> Labels:
    classes, names, notes = read_classes(_parts(lists), path, options)
    rows = torch.tensor(pc.list_parent_indices(lists).to_numpy())[classes >= 0]
    present, columns = classes[classes >= 0].unique(return_inverse=True)
    require_memory(8 * len(lists) * len(present), f"the {len(present):,} labels of {path}", "keep fewer of them")
    table = torch.full((len(lists), len(present)), torch.nan).index_fill_(0, rows, 0)
    table[rows, columns] = 1
    return Labels(table, "f1", tuple(names[one] if names else str(one) for one in present.tolist()), tuple(notes))


def _amounts(cells: pa.Array, path: Path, options: ReadOptions) -> Labels:
    if (odd := words.flags(cells.is_valid()) & ~words.may_be_numbers(cells)).any():
        raise options.ask(path, f"regression needs numbers, not {cells.filter(odd)[0].as_py()!r}", "task=classes")
    parsed = pc.replace_substring(cells, ",", ".").cast(pa.float64()).cast(pa.float32(), safe=False)
    values, notes = torch.tensor(parsed.to_numpy(zero_copy_only=False))[:, None], []
    if values.isinf().any():
        raise options.ask(path, "a value is infinite, or too large for float32")
    if not values.nan_to_num().frac().any() and not options.task:
        notes += [f"{path.name}: most numbers differ, so they are amounts; else add {options.flag('task=classes')}"]
    if len(negative := values[values < 0].unique()) == 1 and not negative.frac() and options.unknown is None:
        value = int(negative)
        notes += [f"{path.name}: {value} is a value; if it means none, add {options.flag(f'unknown={value}')}"]
    return Labels(values, "rmse", None, tuple(notes))


def _seldom_repeat(cells: pa.Array, count: int) -> bool:
    """Among many rows, sizes and counts do repeat. But they leave wide gaps, and most values occur once."""
    if count > max(_FEW_VALUES, len(cells) / 2):
        return True
    counted = pc.value_counts(pc.replace_substring(cells, ",", ".").cast(pa.float64()))
    values, counts = map(np.asarray, counted.flatten())
    return bool(count > _MANY_CLASSES and np.ptp(values) > 2 * count and (counts == 1).mean() > 0.5)


def read_labels(cells: pa.Array, ids: pa.Array, path: Path, options: ReadOptions) -> Labels:
    """`cells` has a text or null for each of the nodes' `ids`."""
    unknown = ["", *([options.unknown, f"{options.unknown}.0"] if options.unknown else [])]
    cells, task = pc.if_else(pc.is_in(cells, pa.array(unknown)), None, cells), options.task
    if (lists := as_lists(cells, task)) is not None:
        if task not in (None, "multi-label"):
            raise options.ask(path, f"a node has several labels, which task={task} cannot take", "task=multi-label")
        return _several(lists, path, options)
    size, count = len(present := cells.drop_null()), count_distinct(present)
    # Gephi fills its Label with the ids.
    are_numbers = size and words.matches(present, _AMOUNT).all() and not pc.all(pc.equal(cells, ids)).as_py()
    vary = are_numbers and (_seldom_repeat(present, count) or not words.matches(present, _WHOLE).all())
    if task == "regression" or (vary and not task):
        return _amounts(cells, path, options)
    if not (options.column or task) and size > 5 and count > 0.9 * size:
        cause = (
            f"nearly every node has its own label, such as {present[0].as_py()!r}, so these are names and not classes"
        )
        return Labels(None, notes=(f"{path.name}: {cause}; if they are classes, add {options.flag('task=classes')}",))
    classes, names, notes = read_classes(cells, path, options)
    if are_numbers and not task and count > _MANY_CLASSES and np.ptp(classes[classes >= 0].numpy()) > 2 * count:
        notes += [f"{path.name}: the numbers are classes; if they are amounts, add {options.flag('task=regression')}"]
    return Labels(classes, "accuracy", names, tuple(notes))
