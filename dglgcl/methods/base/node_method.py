"""What the methods for the nodes of one graph share: their input features and the multi-scale readout."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from dglgcl._graph import dgl, gcn_operator, to_dgl
from dglgcl._inputs import Inputs, TypeSchema, checked_types, role_width
from dglgcl._utils.digests import digest_of
from dglgcl._utils.randomness import Draws, seeded_torch
from dglgcl.encoders import (
    NEAR_HOPS,
    PATH,
    Basis,
    Positions,
    Readout,
    Scales,
    along,
    embed_nodes,
    ranges,
    reach_too_far,
    regions,
)
from dglgcl_kernels import Matrix, SparseMatrix, new_floats, take_rows

from .estimator import Method
from .network import Network
from .node_settings import NodeSettings

_S = TypeVar("_S", bound=NodeSettings)
_Once = Callable[[str, Callable[[], Any]], Any]
_FITTED_ROWS = 8192
_PLAIN_WEIGHTS = {"own": 1.0, "near": 1.0, "far": 1.0, "regions": 1.4, "roles": 1.0, "near_roles": 0.7}
# An untrained encoder repeats two of the scales. Each pair shares one weight, so it starts as the plain readout.
_WEIGHTS = _PLAIN_WEIGHTS | dict.fromkeys(["own", "encoded_alone", "near", "encoded"], 0.7)


def _keys(inputs: Inputs) -> Tensor:
    return torch.arange(len(inputs)) if inputs.keys is None else inputs.keys


def _version(*tensors: Tensor) -> str:
    return digest_of(tensor.numpy(force=True) for tensor in tensors)


class NodeMethod(Method[_S]):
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

    def type_schema(self, inputs: Inputs, settings: Any) -> TypeSchema | None:
        if not inputs.types or settings.readout != "multiscale" or getattr(settings, "mode", None) == "inference":
            return None
        schema = inputs.types.schema()
        return schema if role_width(schema) else None

    def trains_in_pieces(self, inputs: Inputs, settings: Any) -> bool:
        """Types and proximity features belong to the whole graph."""
        return bool(settings.batch_size) and not (inputs.types or inputs.members or settings.proximity_dim)

    def complete_network(self, network: Network) -> None:
        s = self.settings_
        network.positions = Positions(s.proximity_dim, s.seed) if s.proximity_dim else None
        network.readout = self._new_readout() if s.readout == "multiscale" else None

    def _new_readout(self) -> Readout:
        s = self.settings_
        basis = Basis(self.num_features_ + s.proximity_dim)
        widths = dict.fromkeys(["encoded", "encoded_alone"], s.encoder_dim)
        widths |= dict.fromkeys(["own", "near", "far"], basis.width) | {"regions": s.region_dim}
        roles = Basis(role_width(self.types_)) if self.types_ else None
        if self.types_ and roles:
            widths |= dict.fromkeys(["roles", "near_roles"], roles.width)
            widths |= {f"{PATH}{number}": basis.width for number in range(len(self.types_.paths))}
        return Readout(basis, roles, {name: width for name, width in widths.items() if width}, s.out_dim)

    def _sample(self, inputs: Inputs) -> Tensor:
        return Draws(self.settings_.seed, "readout").subset(len(inputs), _FITTED_ROWS).to(self.device)

    def before_training(self, inputs: Inputs) -> None:
        if positions := self.network_.positions:
            positions.fit(inputs.graph, _keys(inputs))
            if self.settings_.scaling == "standard":  # Where degrees hardly differ, the differences are chance.
                self.network_.scaler.factors.clamp_(max=1)
        if readout := self.network_.readout:
            draws = Draws(self.settings_.seed, "basis")
            readout.basis.fit(self.scaled_features(inputs), self._sample(inputs), draws)
            if readout.roles:
                readout.roles.fit(self._roles(inputs), self._sample(inputs), Draws(self.settings_.seed, "roles"))
            if self.encoder_dim_:
                with seeded_torch(draws.seed()):
                    self.network_.encoder.start_in(readout.basis.axes)

    def before_warm_start(self, inputs: Inputs) -> None:
        if positions := self.network_.positions:
            positions.take_in(inputs.graph, _keys(inputs))

    def _encoder_scales(self, inputs: Inputs, prepared: Inputs, picked: Tensor | None) -> Scales:
        encoder, runtime = self.network_.encoder, inputs.runtime
        if reach_too_far(_FITTED_ROWS, prepared.graph, encoder.hops) and (
            picked is None or len(picked) >= _FITTED_ROWS
        ):
            # Fitting the readout takes a whole pass, which then serves the embeddings too.
            weights = [*encoder.state_dict().values(), *self.network_.scaler.state_dict().values()]
            version = self.name, self.settings_.model_dump_json(), _version(*weights, *prepared.graph.parts)
            rows = inputs.remembered("encoded", partial(embed_nodes, encoder, prepared, None), version)
            yield "encoded", take_rows(rows, picked).to_dense()
        else:
            yield "encoded", embed_nodes(encoder, prepared, picked)
        x = runtime.stored(take_rows(prepared.features, picked))
        yield "encoded_alone", encoder.infer([SparseMatrix.identity(len(x), self.device)] * encoder.hops, x, runtime)

    def _roles(self, inputs: Inputs) -> SparseMatrix:
        assert self.types_ is not None
        return checked_types(inputs.types, self.types_).roles(self.types_).to(self.device)

    def _typed_scales(self, inputs: Inputs, own: Tensor, operator: SparseMatrix, once: _Once) -> Scales:
        if not (self.types_ and self.network_.readout and (basis := self.network_.readout.roles)):
            return
        yield "roles", (roles := basis(self._roles(inputs), inputs.runtime))
        yield "near_roles", next(ranges(roles, operator, NEAR_HOPS, inputs.runtime))
        del roles
        types = checked_types(inputs.types, self.types_)
        relations, spread_out = types.relation_numbers(self.types_), new_floats(*own.shape, device=self.device)

        def walk(relation: int, against: int) -> tuple[Tensor, Tensor]:
            nodes, path = types.path(relations == relation, against)
            return (nodes := nodes.to(self.device)), along(own.index_select(0, nodes), path.to(self.device))

        for number, (relation, against) in enumerate(self.types_.paths):
            nodes, sums = once(f"{against} {self.types_.relations[relation]}", partial(walk, relation, against))
            yield f"{PATH}{number}", spread_out.zero_().index_copy_(0, nodes, sums)

    def _plain_scales(self, inputs: Inputs, own: Tensor, operator: SparseMatrix) -> Scales:
        """Those that no encoder has a part in. They are computed once for the same inputs."""
        s, graph = self.settings_, self.given_graph(inputs) or operator
        of_own = _version(own)

        def once(name: str, compute: Callable[[], Any], depends_on: Any = None) -> Any:
            return inputs.remembered(name, compute, (of_own, depends_on))

        yield "own", own
        carrier = s.far_hops, _version(*operator.parts)
        reached = once("ranges", lambda: [*ranges(own, operator, s.far_hops, inputs.runtime)], carrier)
        yield from zip(["near", "far"], reached, strict=True)
        yield from self._typed_scales(inputs, own, operator, once)
        if s.region_dim:
            yield (
                "regions",
                once("regions", lambda: regions(own, graph, s.region_dim), (s.region_dim, _version(*graph.parts))),
            )

    def _scales(self, inputs: Inputs, picked: Tensor | None = None) -> Scales:
        """What the readout joins, one array at a time. The ranges reach the whole graph, however few the `picked`."""
        assert self.network_.readout is not None
        prepared = self.prepare(inputs)
        if self.settings_.encoder_dim:
            yield from self._encoder_scales(inputs, prepared, picked)
        own, operator = self.network_.readout.basis(prepared.features, inputs.runtime), prepared.graph
        del prepared
        operator = self.readout_operator(inputs, operator)
        for name, rows in self._plain_scales(inputs, own, operator):
            yield name, take_rows(rows, picked).to_dense()

    @torch.no_grad()
    def after_training(self, inputs: Inputs) -> Tensor | None:
        if not (readout := self.network_.readout):
            return None
        self.network_.eval()
        weights = _WEIGHTS if self.encoder_dim_ else _PLAIN_WEIGHTS
        return readout.fit(
            self._scales(inputs, self._sample(inputs)), weights, Draws(self.settings_.seed, "projection")
        )

    def encode_nodes(self, inputs: Inputs, rows: Tensor | None) -> Tensor:
        if not (readout := self.network_.readout):
            return super().encode_nodes(inputs, rows)
        return readout(self._scales(inputs, rows), len(inputs if rows is None else rows), inputs.runtime)


class GraphLearner(NodeMethod[_S]):
    """A method that learns a graph too. A run saves that graph, and evaluation trains a GCN on it."""

    @abstractmethod
    def learned_matrix(self) -> SparseMatrix: ...

    @abstractmethod
    def plain_graph(self, inputs: Inputs) -> SparseMatrix:
        """The operator that the learned graph has to beat: the given graph's or, without one, a kNN graph's."""

    def classifier_settings(self) -> dict[str, Any]:
        """Of the GCN that scores the learned graph."""
        return {}

    @property
    def learned_graph_(self) -> dgl.DGLGraph:
        """Symmetric, normalised and with self-loops; the weights are in edata["w"]."""
        return to_dgl(self.learned_matrix().pattern, self.learned_matrix().values)
