"""From a name or a path, and any files that go with it, to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from dglgcl._graph import node_types_of, relations_of
from dglgcl._inputs import ROW_IDS, describe_features, unpacked
from dglgcl._utils.budget import within_budget
from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress, showing_progress

from . import catalog
from .assembly import assemble, reading
from .cache import cached
from .dataset import Dataset
from .own import files
from .own.joining import NodeRows, with_features
from .own.labels import label_rows, split_rows, with_labels, with_split
from .own.leaks import leaking, without_columns
from .own.options import ROLES, ReadOptions, options_by_role

_Path = str | PathLike[str]
AS_IN_FORMAT_1 = {"relation": "none", "bipartite": False, "directed": False, "text": ("none",)}
"""With these options DATA has no types, and only its numbers are features."""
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


def _has_types(dataset: Dataset) -> bool:
    return bool(node_types_of(dataset.graph) or relations_of(dataset.graph))


def _is_tu(data: _Path, root: Path) -> bool:
    return any(file.name.endswith("_A.txt") for file in catalog.files_at(catalog.path_of(data, root)))


def _graph_and_features(
    data: _Path, root: Path, tables: list[Path], options: dict[str, ReadOptions], split: int, progress: Progress
) -> tuple[Dataset, list[NodeRows]]:
    """`options` learns the graph's node types, with which the other files are read."""
    try:
        known = files.feature_rows(tables[0], options["features"], progress) if tables else None
    except InputError:  # Its ids may repeat across types. If not, the error comes again.
        known = NodeRows(tables[0], options["features"], None, None)
    dataset = catalog.load_published(data, root, split, progress)
    if dataset is None:
        dataset = _own_data(Path(data), options[""], known, split, progress)
    elif changed := [
        name
        for name, value in options[""].model_dump(exclude_defaults=True).items()
        if _has_types(dataset) or AS_IN_FORMAT_1.get(name) != value
    ]:
        raise InputError(f"--read {min(changed)} is for your own files, and {dataset.name} has a published format")
    if options[""].is_literal and dataset.graph is not None and dataset.is_collection and _is_tu(data, root):
        dataset.graph.edata.pop("feat", None)
    if kinds := node_types_of(dataset.graph):
        options |= {role: options[role].model_copy(update={"node_types": kinds[1]}) for role in ROLES}
    rows = [files.feature_rows(path, options["features"], progress) for path in tables]
    return with_features(dataset, rows) if rows else dataset, rows


def load_dataset(
    data: _Path,
    root: _Path = "data",
    *,
    features: _Path | Sequence[_Path] | None = None,
    labels: _Path | None = None,
    split: int | _Path = 0,
    read: Mapping[str, Any] | None = None,
    progress: bool | Progress = False,
) -> Dataset:
    """Load a known name from `root`, downloading it if it is absent, or load a path.

    `features`, of which there may be several, and `labels` are files whose rows are joined to the nodes by id. `split`
    is such a file too, or it picks one of the data set's own splits or, where it has none, seeds a random one.
    `read` settles what a file leaves open.
    """
    split_file, number = (split, 0) if isinstance(split, str | PathLike) else (None, split)
    if number < 0:
        raise InputError(f"split must not be negative, but is {number}")
    tables = [Path(features)] if isinstance(features, str | PathLike) else list(map(Path, features or ()))
    given = {role: Path(file) for role, file in (("labels", labels), ("split", split_file)) if file}
    options = options_by_role(read or {}, [*given, *["features"] * bool(tables)])
    options["features"] = options["features"].model_copy(update={"is_shared": len(tables) > 1})
    for role, file in [*(("features", table) for table in tables), *given.items()]:
        if not file.is_file():
            raise InputError(f"the {role} file {file} does not exist")

    def load() -> Dataset:
        dataset, rows = _graph_and_features(data, Path(root), tables, options, number, shown)
        labelled = [one._replace(values=one.labels, notes=()) for one in rows if one.labels is not None]
        if len(labelled) > 1 and not labels:
            raise InputError("more than one file of features has labels; name one with --labels")
        return with_labels(dataset, labelled[0], number) if labelled and not labels else dataset

    def joined(dataset: Dataset) -> Dataset:
        dataset = with_labels(dataset, columns["labels"], number) if labels else dataset
        return with_split(dataset, columns["split"]) if split_file else dataset

    with showing_progress(progress) as shown, within_budget():
        dataset = load()
        columns = {role: read(given[role], options[role], dataset) for role, read in _COLUMNS.items() if role in given}
        dataset = joined(dataset)
        if leaks := leaking(dataset, tables or [Path(data)], list(columns.values())):
            if len(tables) > 1:
                return _described(without_columns(dataset, leaks))
            role = "features" if tables else ""
            options[role] = options[role].model_copy(update={"ignore": (*options[role].ignore, *leaks)})
            dataset = joined(load())
    return _described(dataset)


def _described(dataset: Dataset) -> Dataset:
    """With features that carry their names and ids."""
    features = dataset.features
    if isinstance(features, pa.Table) and dataset.graph is None and dataset.node_ids is not None:
        return replace(dataset, features=features.append_column(ROW_IDS, dataset.id_texts()))
    if isinstance(features, np.ndarray) and dataset.feature_names:
        dataset = replace(dataset, features=torch.from_numpy(features))
    if isinstance(dataset.features, Tensor) and (dataset.feature_names or dataset.graph is None):
        describe_features(dataset.features, dataset.feature_names, dataset.node_ids)
    return dataset
