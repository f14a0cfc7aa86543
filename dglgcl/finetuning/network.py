"""A copy of an encoder under a new head."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dglgcl._inputs import Inputs, Scaler, choose_scaling
from dglgcl._utils.errors import InputError
from dglgcl._utils.randomness import Draws
from dglgcl.augment import drop_features
from dglgcl.encoders import AdaptableEncoder, PredictionHead, Relu, new_weight
from dglgcl_kernels import Matrix, SparseMatrix, matmul, spmm

_HIDDEN = 64


class Example(NamedTuple):
    prepared: Inputs
    attributes: Matrix | None = None
    pairs: Tensor | None = None
    operator: SparseMatrix | None = None
    """What the attributes are propagated with."""


class Downstream(nn.Module):
    def __init__(self, encoder: AdaptableEncoder, width: int, outputs: int, example: Example, freeze: int) -> None:
        super().__init__()
        self.encoder, given = copy.deepcopy(encoder), example.attributes
        self.encoder.start_new_task()
        if freeze > len(stages := self.encoder.stages()):
            raise InputError(f"freeze={freeze} is more than this encoder's {len(stages)} stages")
        for stage in stages[:freeze]:
            stage.requires_grad_(False)
        self.scaler = self.attribute_weight = None
        if given is not None:
            self.scaler = Scaler(choose_scaling(given, None), given.shape[1]).to(given.device)
            self.scaler.fit(given, may_be_constant=True)
            self.attribute_weight = nn.Parameter(new_weight(given.shape[1], _HIDDEN))
        width += 0 if given is None else _HIDDEN
        self.head = PredictionHead(width * (1 if example.pairs is None else 2), outputs, _HIDDEN)

    def forward(self, example: Example, ids: Tensor, dropout: float = 0.0, draws: Draws | None = None) -> Tensor:
        """The outputs for these nodes, pairs or graphs. Attributes are projected, propagated twice and appended."""
        prepared, attributes, pairs, operator = example
        relu = Relu(dropout, draws.seed()) if draws else None
        if prepared.members is not None:
            return self.head(self.encoder.rows(prepared.take_graphs(ids)), relu)
        rows = self.encoder.rows(prepared)
        if attributes is not None and operator and self.scaler and self.attribute_weight is not None:
            x = drop_features(self.scaler(attributes), dropout, draws) if draws else self.scaler(attributes)
            rows = torch.cat([rows, spmm(operator, spmm(operator, matmul(x, self.attribute_weight)))], 1)
        if pairs is None:
            return self.head(rows.index_select(0, ids), relu)
        first, second = (rows.index_select(0, ends) for ends in pairs[:, ids])
        return self.head(torch.cat([first * second, (first - second).abs()], 1), relu)
