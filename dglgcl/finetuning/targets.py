"""What fine-tuning learns: one class for each node, pair or graph, or OGB's tables of properties."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from dglgcl._graph import dgl
from dglgcl._utils.errors import InputError
from dglgcl.data import Dataset, Split, ogb
from dglgcl.evaluation import Score, Task, split_edges
from dglgcl.evaluation.links import TEST_SHARE, VALID_SHARE

_TRAINING_SHARE = 0.1


class Properties:
    """Several yes-or-no or real values for each graph, with NaN where one is missing. OGB's evaluator scores them."""

    def __init__(self, dataset: Dataset) -> None:
        if dataset.labels is None or dataset.ogb_name is None or dataset.split is None:
            raise InputError(f"the labels of {dataset.name} must be one whole number for each node or graph")
        self.labels, self.split, self.metric = dataset.labels, dataset.split, dataset.metric
        self.num_classes, self._evaluator = self.labels.shape[1], ogb.evaluator(dataset.ogb_name)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        measure, known = mse_loss if self.metric == "rmse" else binary_cross_entropy_with_logits, ~labels.isnan()
        return (measure(outputs, labels.nan_to_num(), reduction="none") * known).sum() / known.sum().clamp(min=1)

    def score(self, predict: Callable[[Tensor], Tensor]) -> Score:
        def measure(ids: Tensor) -> float:
            (value,) = self._evaluator.eval({"y_true": self.labels[ids], "y_pred": predict(ids).cpu()}).values()
            return float(value) * (1 if self.metric == "rmse" else 100)

        return Score(measure(self.split.valid), lambda: measure(self.split.test))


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
