"""The phases that do not depend on a method, each beside the obvious library call."""

import os
import tempfile
import warnings
from pathlib import Path
from unittest.mock import patch

import dgl
import numpy as np
import torch

from dglgcl._inputs.inputs import Inputs
from dglgcl.data import Dataset, ogb
from dglgcl.data.catalog import path_of
from dglgcl.data.source import Source
from dglgcl.evaluation import Task, probe_score
from dglgcl.evaluation.baselines import training_free_embeddings
from dglgcl.evaluation.probe import INVERSE_PENALTIES
from dglgcl.knn import nearest_neighbors
from dglgcl.knn.search import EXACT_UP_TO
from dglgcl_kernels import reusing_memory, unit_rows

from .common import load
from .floor import Machine, floor_of, seconds_of

Figures = tuple[float, float | None, float | None]
"""The seconds of our code, of the library call, and of the floor."""
_K, _QUERIES, _RECALL = 10, 2000, 0.95


def _read_with_pandas(path: Path) -> None:
    """OGB's folder, or a CSV file whose first two columns are ids."""
    import pandas

    if path.is_dir():
        edges, *_ = (
            pandas.read_csv(file, header=None).to_numpy() for file in sorted(path.glob("raw/[en][do]*.csv.gz"))
        )
    else:
        table = pandas.read_csv(path, usecols=[0, 1], dtype=str, keep_default_na=False)
        edges = pandas.concat([table[name] for name in table]).factorize()[0].reshape(2, -1).T
    dgl.to_bidirected(dgl.graph(tuple(torch.tensor(edges).T)))


def loading(source: Source, machine: Machine) -> dict[str, Figures]:
    """The first load beside pandas, and a later one beside `dgl.load_graphs`, where they apply."""
    path, plain_first, plain_later = path_of(source.data or "", source.root), None, None
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, DGLGCL_CACHE=folder):
        first, later, dataset = seconds_of(lambda: load(source)), seconds_of(lambda: load(source)), load(source)
        floor = sum(file.stat().st_size for file in Path(folder).rglob("*.npy")) / machine.bandwidth
        if dataset.graph is not None and not dataset.is_collection:
            if ogb.files(path) or (path.suffix == ".csv" and any("edges between" in note for note in dataset.notes)):
                plain_first = seconds_of(lambda: _read_with_pandas(path))
            features = None if dataset.features is None else Inputs.checked(None, dataset.features).features.to_dense()
            saved = str(Path(folder, "graph.bin"))
            dgl.save_graphs(saved, dataset.graph, None if features is None else {"feat": features})
            plain_later = seconds_of(lambda: dgl.load_graphs(saved))
    return {"first load": (first, plain_first, floor), "later load": (later, plain_later, floor)}


def _search_with_faiss(points: np.ndarray) -> float:
    """Exact where ours is; else an inverted file with the probes for our recall. The search is timed on a sample."""
    import faiss

    flat, queries = faiss.IndexFlatIP(points.shape[1]), points[:: 1 + len(points) // _QUERIES].copy()
    index, building = flat, seconds_of(lambda: flat.add(points))
    if len(points) > EXACT_UP_TO:
        truth = flat.search(queries, _K + 1)[0][:, -1:]
        index = faiss.index_factory(points.shape[1], f"IVF{int(1.5 * len(points) ** 0.5)},Flat", flat.metric_type)
        building = seconds_of(lambda: (index.train(points), index.add(points)))
        while (index.search(queries, _K + 1)[0][:, 1:] >= truth - 1e-6).mean() < _RECALL and index.nprobe < index.nlist:
            index.nprobe += 1 + index.nprobe // 4
    return building + seconds_of(lambda: index.search(queries, _K + 1)) * len(points) / len(queries)


def search(dataset: Dataset, machine: Machine) -> Figures:
    features = Inputs.checked(None, dataset.features).features
    with reusing_memory():
        floor = floor_of(lambda: nearest_neighbors(features, _K), machine)
        ours = seconds_of(lambda: nearest_neighbors(features, _K))
    return ours, _search_with_faiss(unit_rows(features).to_dense().numpy()), floor or None


def evaluation(dataset: Dataset, machine: Machine) -> Figures:
    """The probe's four fits on the training-free embeddings, beside scikit-learn's."""
    from sklearn.linear_model import LogisticRegression

    inputs, task = Inputs.checked(dataset.graph, dataset.features), Task(dataset)
    vectors, (train, valid, _) = training_free_embeddings(inputs), task.split

    def plain() -> None:
        regression, rows = LogisticRegression(max_iter=2000, warm_start=True), unit_rows(vectors[train]).numpy()
        for strength in INVERSE_PENALTIES:
            regression.set_params(C=strength).fit(rows, task.labels[train]).predict(unit_rows(vectors[valid]).numpy())

    floor = floor_of(lambda: probe_score(vectors, task), machine)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return seconds_of(lambda: probe_score(vectors, task)), seconds_of(plain), floor
