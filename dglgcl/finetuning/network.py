"""A copy of an encoder under a new head. With a readout, the head corrects the linear probe of the embedding."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dglgcl._inputs import Scaler
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl.augment import drop_features
from dglgcl.encoders import AdaptableEncoder, Dense, Encoder, PredictionHead, Relu, embed_nodes, new_weight
from dglgcl.evaluation import Task
from dglgcl.evaluation.probe import LogisticRegression, fit_probe
from dglgcl.methods.base import Method
from dglgcl_kernels import Neighborhood, matmul, sent, spmm, take_rows

from .examples import Attributes, Example, has_readout

Sample = Callable[[Tensor, Draws], Neighborhood]
"""Grows from some distinct nodes."""

GRAPHS_AT_ONCE = 512
_ROWS_AT_ONCE = 16_384
_HIDDEN = 64


def _at(rows: Tensor, ends: Tensor) -> Tensor:
    return rows.index_select(0, sent(ends.flatten(), rows.device)).unflatten(0, ends.shape)


def _probed(embedded: Tensor) -> Tensor:
    """A node's embedding, or the cosine of a pair."""
    return embedded[0] if len(embedded) == 1 else torch.linalg.vecdot(*embedded)[:, None]


class Downstream(nn.Module):
    def __init__(
        self, model: Method[Any], encoder: Encoder | None, outputs: int, on_pairs: bool, attributes: Attributes | None
    ) -> None:
        super().__init__()
        self.encoder, self._frozen, width = copy.deepcopy(encoder), list[nn.Module](), model.encoder_dim_
        if self.encoder:
            self.encoder.start_new_task()
        self.scaler = self.attribute_weight = self.probe = None
        if attributes:
            self.scaler, width = Scaler(attributes.scaling, attributes.width), width + _HIDDEN
            self.attribute_weight = nn.Parameter(new_weight(attributes.width, _HIDDEN))
        if has_readout(model):
            self.probe = Dense(torch.zeros(1 if on_pairs else model.embedding_dim_, outputs)).requires_grad_(False)
            width += model.embedding_dim_
        self.head = PredictionHead(width * (1 + on_pairs), outputs, _HIDDEN)
        self.to(model.device, torch.float32)

    def freeze(self, count: int) -> None:
        if count > len(stages := self.encoder.stages() if self.encoder else []):
            raise InputError(f"freeze={count} is more than this encoder's {len(stages)} stages")
        self._frozen = [stage.requires_grad_(False) for stage in stages[:count]]

    def train(self, mode: bool = True) -> "Downstream":
        super().train(mode)
        for stage in self._frozen:  # A user's encoder may keep running statistics.
            stage.eval()
        return self

    @torch.no_grad()
    def start(self, example: Example, targets: Task) -> None:
        """With a readout, the head adds nothing yet, so that training sets out from the probe's score."""
        if self.scaler and example.attributes is not None:
            self.scaler.fit(example.attributes, may_be_constant=True)
        if self.probe is None or (embedding := example.embedding) is None:
            return
        if example.pairs is None:
            probe = fit_probe(embedding, targets)
            weight, bias = probe.weight, probe.bias
        else:
            ids, wanted = (t.to(embedding.device) for t in (targets.split.train, targets.targets(targets.split.train)))
            cosines = torch.cat([_probed(_at(embedding, example.ends(some))) for some in ids.split(_ROWS_AT_ONCE)])
            weight, bias = LogisticRegression(cosines, wanted, 2).fit(1.0)
        self.probe.load_state_dict({"weight": weight, "bias": bias})
        self.head.second.weight.zero_()

    def _propagated(self, example: Example, dropout: float = 0.0, draws: Draws | None = None) -> Tensor | None:
        """Every node's attributes, projected and propagated twice."""
        x, operator = example.attributes, example.operator
        if x is None or operator is None or self.scaler is None or self.attribute_weight is None:
            return None
        x = drop_features(self.scaler(x), dropout, draws) if draws else self.scaler(x)
        return spmm(operator, spmm(operator, matmul(x, self.attribute_weight)))

    def _encoded(self, example: Example, ends: Tensor, draws: Draws | None, sample: Sample | None) -> Tensor | None:
        encoder, prepared = self.encoder, example.prepared
        if encoder is None:
            return None
        if sample:
            seeds, places = ends.unique(return_inverse=True)
            around = sample(seeds, draws or Draws(0, "calibration"))
            blocks, x = around.blocks_of(prepared.graph), take_rows(prepared.features, around.nodes)
            return _at(encoder.on_each([blocks], x, draws)[0], places)
        if isinstance(encoder, AdaptableEncoder):
            return _at(encoder.rows(prepared), ends)
        return _at(encoder.on_each([[prepared.graph] * encoder.hops], prepared.features, draws)[0], ends)

    def _read(
        self, example: Example, ends: Tensor, encoded: Tensor | None, propagated: Tensor | None, relu: Relu | None
    ) -> Tensor:
        attributes, embedded = (None if rows is None else _at(rows, ends) for rows in (propagated, example.embedding))
        first, *second = torch.cat([part for part in (encoded, attributes, embedded) if part is not None], 2)
        outputs = self.head(torch.cat([first * second[0], (first - second[0]).abs()], 1) if second else first, relu)
        return outputs if self.probe is None or embedded is None else outputs + self.probe(_probed(embedded))

    def forward(
        self,
        example: Example,
        ids: Tensor,
        dropout: float = 0.0,
        draws: Draws | None = None,
        sample: Sample | None = None,
    ) -> Tensor:
        """The outputs for these nodes, pairs or graphs. Without `sample`, all of one graph is encoded."""
        relu = Relu(dropout, draws.seed()) if draws else None
        if example.prepared.members is not None:
            assert isinstance(self.encoder, AdaptableEncoder)
            return self.head(self.encoder.rows(example.prepared.take_graphs(ids)), relu)
        ends = example.ends(ids)
        encoded = self._encoded(example, ends, draws, sample)
        return self._read(example, ends, encoded, self._propagated(example, dropout, draws), relu)

    @torch.no_grad()
    def infer(self, example: Example, ids: Tensor) -> Tensor:
        """The same on the host, from whole neighbourhoods, a layer at a time and some rows at a time."""
        ids = ids.to(self.head.second.weight.device)
        if example.prepared.members is not None:
            return torch.cat([self(example, some) for some in ids.split(GRAPHS_AT_ONCE)]).cpu()
        nodes, places = (ends := example.ends(ids)).unique(return_inverse=True)
        rows = embed_nodes(self.encoder, example.prepared, nodes) if self.encoder else None
        propagated = self._propagated(example)
        parts = zip(ends.split(_ROWS_AT_ONCE, 1), places.split(_ROWS_AT_ONCE, 1), strict=True)
        return torch.cat(
            [self._read(example, some, None if rows is None else _at(rows, at), propagated, None) for some, at in parts]
        ).cpu()
