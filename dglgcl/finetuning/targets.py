"""The link task of fine-tuning: pairs of nodes, labelled by whether they are an edge."""

import torch
from torch import Tensor

from dglgcl._graph import dgl
from dglgcl.data import Dataset, Split
from dglgcl.evaluation import Task, split_edges
from dglgcl.evaluation.links import TEST_SHARE, VALID_SHARE

_TRAINING_SHARE = 0.1


def link_task(graph: dgl.DGLGraph | None, seed: int) -> tuple[dgl.DGLGraph, Tensor, Task]:
    """The graph that the encoder sees, all (2, m) pairs, and their task. A tenth of the edges are the labels."""
    outer, half = split_edges(graph, seed), _TRAINING_SHARE / 2 / (1 - VALID_SHARE - TEST_SHARE)
    inner = split_edges(outer.graph, seed + 1, (half, half))
    ends, is_edge = (
        torch.cat(parts, -1) for parts in zip(inner.valid, inner.test, outer.valid, outer.test, strict=True)
    )
    valid, test = len(outer.valid.is_edge), len(outer.test.is_edge)
    split = Split(*torch.arange(len(is_edge)).split([len(is_edge) - valid - test, valid, test]))
    return inner.graph, ends, Task(Dataset("pairs", None, ends.T, is_edge.long(), split, "roc_auc"))
