"""Degree, core number, collective influence and clustering coefficient. Edge weights are ignored."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl_kernels import Pattern, SparseMatrix, spmm

from ..progress import task


def to_networkit(graph: Pattern) -> Any:
    import networkit

    networkit.setNumberOfThreads(torch.get_num_threads())
    rows, columns = graph.rows.numpy(force=True), graph.indices.numpy(force=True)
    once = rows < columns
    return networkit.GraphFromCoo((rows[once].astype(np.uint64), columns[once].astype(np.uint64)), n=graph.num_rows)


def local_statistics(graph: Pattern) -> Tensor:
    """(n, 4) raw values. They are made on the host, so that they have the same bits for every device."""
    from networkit import centrality

    graph = graph.moved(Tensor.cpu)
    with task("Structural features", None):
        copy = to_networkit(graph)
        cores, clustering = (
            torch.from_numpy(np.array(algorithm.run().scores(), np.float32))
            for algorithm in (centrality.CoreDecomposition(copy), centrality.LocalClusteringCoefficient(copy, True))
        )
    degrees = graph.indptr.diff().float()
    excess = (degrees - 1).clamp(min=0)
    return torch.stack([degrees, cores, excess * spmm(SparseMatrix.ones(graph), excess[:, None])[:, 0], clustering], 1)


def structural_features(graph: Pattern) -> Tensor:
    """What stands in for missing features. The three counts span orders of magnitude, so they are logarithms."""
    features = local_statistics(graph)
    features[:, :3].log1p_()
    return features
