"""From a name or a path, and any files that go with it, to a data set."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl._inputs import describe_features, unpacked
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress, showing_progress

from . import catalog
from .assembly import assemble, reading
from .cache import cached
from .dataset import Dataset
from .own import files, words
from .own.joining import NodeRows, with_features
from .own.labels import label_rows, split_rows, with_labels, with_split
from .own.options import ReadOptions, options_by_role

_Path = str | PathLike[str]
_COLUMNS = {"labels": label_rows, "split": split_rows}


def _own_data(path: Path, options: ReadOptions, features: NodeRows | None, split: int, progress: Progress) -> Dataset:
    sources = [path, *([features.path] if features else [])]  # The features' ids can tell a header from an edge.
    with reading(path):
        arrays = cached(
            path,
            sources,
            lambda: files.read_data(path, options, features),
            progress,
            (options, features and features.options),
        )
    dataset = assemble(path.resolve().name, arrays, split)
    if features and dataset.graph is None:
        raise InputError(
            f"{path} was read as features, and --features needs a graph, whose ids are whole numbers or names"
        )
    if "label_texts" in arrays:
        return with_labels(dataset, NodeRows(path, options, None, unpacked(arrays["label_texts"])), split)
    return dataset


def _leaking(dataset: Dataset, table: Path, rows: NodeRows) -> list[str]:
    """The features that are the column which `rows` came from, or are called the same in any case or spelling."""
    if not rows.names or not table.is_file():
        return []
    if not words.word(name := rows.names[0]) or name.isdecimal():
        return [name] if table.samefile(rows.path) else []
    return [one for one in dataset.feature_names if words.word(one) == words.word(name)]


def load_dataset(
    data: _Path,
    root: _Path = "data",
    *,
    features: _Path | None = None,
    labels: _Path | None = None,
    split: int | _Path = 0,
    read: Mapping[str, Any] | None = None,
    progress: bool | Progress = False,
) -> Dataset:
    """Load a known name from `root`, downloading it if it is absent, or load a path.

    `features` and `labels` are files whose rows are joined to the nodes by id. `split` is such a file too, or it picks
    one of the data set's own splits or, where it has none, seeds a random one. `read` settles what a file leaves open.
    """
    split_file, number = (split, 0) if isinstance(split, str | PathLike) else (None, split)
    if number < 0:
        raise InputError(f"split must not be negative, but is {number}")
    given = {
        role: Path(file) for role, file in (("features", features), ("labels", labels), ("split", split_file)) if file
    }
    options = options_by_role(read or {}, given)
    for role, file in given.items():
        if not file.is_file():
            raise InputError(f"the {role} file {file} does not exist")

    def load() -> Dataset:
        rows = files.feature_rows(given["features"], options["features"], shown) if features else None
        dataset = catalog.load_published(data, Path(root), number, shown)
        if dataset is None:
            dataset = _own_data(Path(data), options[""], rows, number, shown)
        elif changed := options[""].model_dump(exclude_defaults=True):
            raise InputError(f"--read {min(changed)} is for your own files, and {dataset.name} has a published format")
        if rows:
            dataset = with_features(dataset, rows)
        if rows and rows.labels is not None and not labels:
            dataset = with_labels(dataset, rows._replace(values=rows.labels, notes=()), number)
        return dataset

    with showing_progress(progress) as shown:
        dataset = load()
        columns = {role: read(given[role], options[role], dataset) for role, read in _COLUMNS.items() if role in given}
        role, table = ("features", given["features"]) if features else ("", Path(data))
        if leaks := [name for rows in columns.values() for name in _leaking(dataset, table, rows)]:
            options[role] = options[role].model_copy(update={"ignore": (*options[role].ignore, *leaks)})
            dataset = load()
        if labels:
            dataset = with_labels(dataset, columns["labels"], number)
        if split_file:
            dataset = with_split(dataset, columns["split"])
    if isinstance(dataset.features, np.ndarray) and dataset.feature_names:
        dataset = replace(dataset, features=torch.from_numpy(dataset.features))
    if isinstance(dataset.features, Tensor) and (dataset.feature_names or dataset.graph is None):
        describe_features(dataset.features, dataset.feature_names, dataset.node_ids)
    return dataset
