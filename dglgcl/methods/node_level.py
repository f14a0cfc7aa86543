"""What the methods for the nodes of one graph share: their input features and the multi-scale readout."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from dglgcl_kernels import Matrix, SparseMatrix, take_rows

from ..encoders import Allocate
from ..encoders.basis import Basis
from ..encoders.inference import embed_nodes
from ..encoders.positions import Positions
from ..encoders.readout import Readout, Scales, ranges, regions
from ..graphs import gcn_operator
from ..inputs import Inputs
from ..objective import Schedule
from ..randomness import Draws, seeded_initialization
from .base import Method
from .node_settings import NodeSettings

_S = TypeVar("_S", bound=NodeSettings)
_FITTED_ROWS = 8192
_PLAIN_WEIGHTS = {"own": 1.0, "near": 1.0, "far": 1.0, "regions": 1.4}
# An untrained encoder repeats two of the scales. Each pair shares one weight, so it starts as the plain readout.
_WEIGHTS = _PLAIN_WEIGHTS | dict.fromkeys(["own", "encoded_alone", "near", "encoded"], 0.7)


def _keys(inputs: Inputs) -> Tensor:
    return torch.arange(len(inputs)) if inputs.keys is None else inputs.keys


class NodeMethod(Method[_S]):
    settings_: Any

    @property
    def encoder_dim_(self) -> int:
        return self.settings_.encoder_dim

    def scaled_features(self, inputs: Inputs) -> Matrix:
        x, positions = super().scaled_features(inputs), self.network_.positions
        if not positions:
            return x
        structure = x.to_dense()  # All degrees rise as a graph grows, and propagation would magnify that shift.
        return torch.cat([structure - structure.mean(0), positions(inputs.graph, _keys(inputs))], 1)

    def readout_operator(self, inputs: Inputs, of_encoder: SparseMatrix) -> SparseMatrix:
        """The matrix that carries the nodes' own vectors."""
        return gcn_operator(inputs.graph)

    def _initialize(self) -> None:
        super()._initialize()
        s, network = self.settings_, self.network_
        network.positions = Positions(s.proximity_dim, s.seed).to(self.device) if s.proximity_dim else None
        network.readout = self._new_readout().to(self.device) if s.readout == "multiscale" else None

    def _new_readout(self) -> Readout:
        s = self.settings_
        basis = Basis(self.num_features_ + s.proximity_dim)
        widths = dict.fromkeys(["encoded", "encoded_alone"], s.encoder_dim)
        widths |= dict.fromkeys(["own", "near", "far"], basis.width) | {"regions": s.region_dim}
        return Readout(basis, {name: width for name, width in widths.items() if width}, s.out_dim)

    def _sample(self, inputs: Inputs) -> Tensor:
        return Draws(self.settings_.seed, "readout").subset(len(inputs), _FITTED_ROWS).to(self.device)

    @torch.no_grad()
    def start(self, inputs: Inputs) -> Schedule:
        schedule = super().start(inputs)
        if positions := self.network_.positions:
            positions.fit(inputs.graph, _keys(inputs))
            if self.settings_.scaling == "standard":  # Where degrees hardly differ, the differences are chance.
                self.network_.scaler.factors.clamp_(max=1)
        if readout := self.network_.readout:
            draws = Draws(self.settings_.seed, "basis")
            readout.basis.fit(self.scaled_features(inputs), self._sample(inputs), draws)
            if self.encoder_dim_:
                with seeded_initialization(draws.seed()):
                    self.network_.encoder.start_in(readout.basis.axes)
        return schedule

    def _encoder_scales(self, prepared: Inputs, ids: Tensor | None, allocate: Allocate | None) -> Scales:
        encoder = self.network_.encoder
        yield "encoded", embed_nodes(encoder, prepared, ids, allocate)
        x = take_rows(prepared.features, ids)
        yield "encoded_alone", encoder.infer([SparseMatrix.identity(len(x), self.device)] * encoder.hops, x, allocate)

    def scales(self, inputs: Inputs, ids: Tensor | None = None, allocate: Allocate | None = None) -> Scales:
        """What the readout joins, one array at a time. The ranges reach the whole graph, however few the `ids`."""
        assert self.network_.readout is not None
        s, prepared = self.settings_, self.prepare(inputs)
        if s.encoder_dim:
            yield from self._encoder_scales(prepared, ids, allocate)
        own, operator = self.network_.readout.basis(prepared.features, allocate), prepared.graph
        del prepared
        operator = self.readout_operator(inputs, operator)
        yield "own", take_rows(own, ids).to_dense()
        for name, rows in zip(["near", "far"], ranges(own, operator, s.far_hops, allocate), strict=True):
            yield name, take_rows(rows, ids).to_dense()
        if s.region_dim:
            yield "regions", take_rows(regions(own, self.given_graph(inputs) or operator, s.region_dim), ids).to_dense()

    @torch.no_grad()
    def fit_output(self, inputs: Inputs) -> Tensor | None:
        if not (readout := self.network_.readout):
            return None
        self.network_.eval()
        weights = _WEIGHTS if self.encoder_dim_ else _PLAIN_WEIGHTS
        return readout.fit(self.scales(inputs, self._sample(inputs)), weights, Draws(self.settings_.seed, "projection"))

    def encode_nodes(self, inputs: Inputs, ids: Tensor | None, allocate: Allocate | None) -> Tensor:
        if not (readout := self.network_.readout):
            return super().encode_nodes(inputs, ids, allocate)
        return readout(self.scales(inputs, ids, allocate), len(inputs if ids is None else ids), allocate)
