"""What a method's author writes, and what those hooks can read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from dglgcl._graph import DglSampler, dgl, gcn_operator
from dglgcl._inputs import (
    Inputs,
    Names,
    TableEncoder,
    TypeSchema,
    encoded,
    in_column_order,
    in_node_order,
    is_collection,
    needs_encoding,
    numbers_in,
    unpacked_graph,
)
from dglgcl._training import History
from dglgcl._utils.devices import CPU
from dglgcl._utils.errors import InputError
from dglgcl._utils.figures import Picture
from dglgcl._utils.runtime import Runtime
from dglgcl.encoders import embed_nodes
from dglgcl.objective import Objective, Schedule
from dglgcl.settings import TrainingSettings
from dglgcl_kernels import Matrix, Sampler, SparseMatrix, lazily

from .arguments import Arguments
from .fit import Fit, Learned
from .network import Network

_S = TypeVar("_S", bound=TrainingSettings)


class Hooks(ABC, Generic[_S]):
    """A method needs `name`, `title`, `settings_type`, `new_network` and `new_objective`. The rest has defaults."""

    name: ClassVar[str]
    """On the command line and in saved models."""
    title: ClassVar[str]
    settings_type: ClassVar[type[TrainingSettings]]
    resolved_type: ClassVar[type[TrainingSettings] | None] = None
    """The type of `settings_`, if it is stricter than `settings_type`."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """For each preset's name, its settings."""
    displaces: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """With `{"k": ("min_k",)}`, a user who sets `k` does not get a preset's `min_k`, which might contradict it."""
    takes_parts: ClassVar[tuple[str, ...]] = ("sampler",)
    """Whether a user may bring an `encoder`, and a `sampler`."""
    takes_collections: ClassVar[bool] = False
    takes_labels: ClassVar[bool] = False
    """Whether it can train a classifier on a collection's labels."""
    trains: ClassVar[bool] = True
    reads_features: ClassVar[bool] = True
    generates_data: ClassVar[bool] = False
    """Whether `fit` can do without any data."""
    finishes_untrained: ClassVar[bool] = False
    """Whether `Objective.finish` must run even with `epochs=0`, as it does where it builds part of the model."""

    settings_: Any = Learned[Any]("The settings, with the defaults that depend on the data filled in.")
    network_: Network = Learned[Network]("All that is saved.")  # type: ignore[assignment]
    num_features_ = Learned[int]("The number of columns that `fit` had.")
    feature_names_ = Learned[Names | None]("The names of those columns, if `fit` had a table.")
    structural_features_ = Learned[bool]("Whether `fit` had no features, and computed them from the graph.")
    columns_ = Learned[TableEncoder | None]("For a table that was not all numbers: `kinds` says what each column was.")
    types_ = Learned[TypeSchema | None]("The node types and relations that the model tells apart.")
    history_ = Learned[History]("The loss of each step, the seconds of each epoch, and where they ran.")
    selected_epoch_ = Learned[int | None]("The epoch that `select` picked.")
    selected_on_ = Learned[Tensor | None]("The labels that picked that epoch, and -1 for the other rows.")

    _arguments: Arguments
    _fit: Fit | None = None

    @property
    def _current_arguments(self) -> Arguments:
        """`set_params` is for the next fit, and leaves a fitted model as it is."""
        return self._fit.arguments if self._fit else self._arguments

    @property
    def settings(self) -> _S:
        """As they were asked for, with the preset applied."""
        return self._current_arguments.settings  # type: ignore[return-value]

    @property
    def preset(self) -> str | None:
        return self._current_arguments.preset

    @property
    def device(self) -> torch.device:
        return self._current_arguments.device

    @property
    def parts(self) -> dict[str, Any]:
        return self._current_arguments.parts

    @property
    def embedding_dim_(self) -> int:
        """The width of what `embed` gives."""
        return self.settings_.out_dim

    @property
    def encoder_dim_(self) -> int:
        """The width of the encoder's own output."""
        return self.embedding_dim_

    def training_inputs(self, graph: Any, features: Any) -> Inputs:
        """The arguments of `fit`, checked and on the model's device."""
        if isinstance(graph, list | tuple):
            raise InputError(f"{self.title} takes one graph; AutoGCL and StructuralPretraining take collections")
        return Inputs.checked(graph, features, self.device, getattr(self.settings, "text_model", None))

    def inputs(self, graph: Any, features: Any) -> Inputs:
        """The arguments of `embed`, checked, with the columns in the order that was fitted."""
        if self._fit is None:
            return self.training_inputs(graph, features)
        if graph is not None and not is_collection(graph):
            graph, features = unpacked_graph(graph, features)
            features = in_node_order(features, graph) if isinstance(graph, dgl.DGLGraph) else features
        if self.columns_ and features is not None:
            return self.training_inputs(graph, encoded(features, self.columns_, None, self.device))
        if needs_encoding(features) and not self.structural_features_:
            features = numbers_in(features, self.feature_names_)
        return self.training_inputs(graph, in_column_order(features, self.feature_names_))

    def type_schema(self, inputs: Inputs, settings: Any) -> TypeSchema | None:
        """The types that a model with these resolved settings uses. The result becomes `types_`."""
        return None

    def resolve(self, inputs: Inputs) -> _S:
        """`settings`, checked against the data and with its defaults filled in. The result becomes `settings_`."""
        return self.settings

    def bytes_read_in_steps(self, inputs: Inputs, settings: Any) -> int:
        """At least, for a huge graph: what steps read at random, beside the graph and the features."""
        return 0

    def trains_in_pieces(self, inputs: Inputs, settings: Any) -> bool:
        """Whether `new_objective` may be given one piece of a huge graph after the other. It must add no parameters."""
        return False

    def finish_pieces(self, inputs: Inputs, last: Objective) -> None:
        """In place of `Objective.finish`, after training in pieces. `inputs` are the whole graph's."""
        last.finish()

    @abstractmethod
    def new_network(self) -> Network:
        """The untrained network, from `settings_` and `num_features_`. torch's generator is seeded."""

    def complete_network(self, network: Network) -> None:
        """Add to what `new_network` gave. A base class adds the readout in this way."""

    def before_training(self, inputs: Inputs) -> None:
        """Fit the parts of the network that come before the encoder."""

    def before_warm_start(self, inputs: Inputs) -> None:
        """In place of `before_training`. A warm start has no `after_training`."""

    @abstractmethod
    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective:
        """The loss on a batch, and all that only training needs. torch's generator is seeded here and in a step."""

    def after_training(self, inputs: Inputs) -> Tensor | None:
        """Fit the parts that come after the encoder. If that yields some embeddings, return them."""
        return None

    def new_sampler(self, inputs: Inputs, may_pad: bool = False) -> Sampler:
        """The neighbour sampler. With `may_pad`, samples on a GPU are filled to a fixed size, which saves waiting."""
        if "sampler" in self.parts:
            return DglSampler(self.parts["sampler"])
        return Sampler(len(inputs.features), self.device, may_pad)

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        """The graph that the model reads, if it reads one."""
        return inputs.graph

    def operator(self, inputs: Inputs) -> SparseMatrix:
        """The matrix that the encoder propagates with."""
        return gcn_operator(inputs.graph, getattr(self.settings_, "self_weight", 0))

    def scaled_features(self, inputs: Inputs) -> Matrix:
        """The features that the encoder takes. Huge ones are scaled as `take_rows` gathers them."""
        self._check_features(inputs)
        scaler = self.network_.scaler
        return inputs.features if scaler.kind == "raw" else lazily(inputs.features, scaler)

    def prepare(self, inputs: Inputs) -> Inputs:
        """The inputs with `operator` in place of the graph, and `scaled_features` in place of the features."""
        self._check_features(inputs)
        return replace(inputs, adjacency=self.operator(inputs), features=self.scaled_features(inputs))

    def encode_nodes(self, inputs: Inputs, rows: Tensor | None) -> Tensor:
        """The embeddings of these nodes of one graph, or of all."""
        return embed_nodes(self.network_.encoder, self.prepare(inputs), rows)

    def describe(self) -> str:
        """For a run's summary."""
        return self.title

    def picture(self, inputs: Inputs | None, labels: Tensor | None, vectors: Tensor | None) -> Picture | None:
        """For the report: what the method did. The arguments are None if the run's data is no longer there."""
        return None

    def scores_without_data(self, runtime: Runtime) -> dict[str, dict[str, float]] | None:
        """For a method that `generates_data`."""
        return None

    def _check_features(self, inputs: Inputs) -> None:
        if inputs.structural and not self.structural_features_:
            raise InputError("this model was fitted with features, and none are given")
        if self.structural_features_ and not inputs.structural:
            raise InputError("this model was fitted without features, and so it takes none")
        if inputs.features.shape[1] != self.num_features_:
            raise InputError(f"features have {inputs.features.shape[1]} columns; the model takes {self.num_features_}")

    def _memory_advice(self) -> str:
        size = (self.settings_ if self._fit else self.settings).batch_size
        step = f"lower batch_size from {size}, or fanouts" if size else "set batch_size to train sampled"
        return step if self.device == CPU else f"{step}; or set device='cpu'"
