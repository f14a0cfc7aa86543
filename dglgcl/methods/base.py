"""What all methods share: settings, fitting, embedding and saving."""

import dataclasses
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, SupportsFloat, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from dglgcl_kernels import SparseMatrix, reusing_memory

from ..devices import CPU, explaining_memory, resolve_device
from ..encoders import Allocate, Encoder
from ..encoders.inference import embed_graphs, embed_nodes
from ..errors import InputError
from ..features import fingerprint
from ..files import atomically
from ..graph_sets import Graphs
from ..graphs import gcn_operator
from ..ids import node_ids
from ..inputs import Inputs
from ..knn.engines import recording_searches
from ..progress import showing_progress
from ..randomness import seeded_initialization
from ..scaling import Scaler
from ..settings import TrainingSettings
from ..storage import write_model
from ..training import History, Objective, Schedule, train_selecting

_DISPLACES = {
    "steps": ("epochs",),
    "batch_size": ("full_graph",),
    "full_graph": ("batch_size",),
    "num_layers": ("fanouts",),
}
_S = TypeVar("_S", bound=TrainingSettings)
_M = TypeVar("_M", bound="Method[Any]")


class Network(nn.Module):
    """The part of a method that is saved."""

    encoder: Encoder
    fitted_on: Tensor
    """A digest of the training data."""

    def __init__(self, scaler: Scaler | None = None) -> None:
        super().__init__()
        self.scaler = scaler or Scaler("raw", 0)
        self.register_buffer("fitted_on", torch.zeros(32, dtype=torch.uint8))


class Method(ABC, Generic[_S]):
    """Settings go to the constructor and data to `fit`. What `fit` learns ends in an underscore."""

    name: ClassVar[str]
    title: ClassVar[str]
    settings_type: ClassVar[type[TrainingSettings]]
    resolved_type: ClassVar[type[TrainingSettings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    takes_collections: ClassVar[bool] = False
    displaces: ClassVar[dict[str, tuple[str, ...]]] = {}
    """A setting that is given by name wins over these other settings of a preset."""

    settings: _S
    settings_: _S
    """With the defaults that depend on the data filled in."""
    network_: Network
    num_features_: int
    structural_features_: bool
    """Whether `fit` had no features, and computed them from the graph."""
    history_: History
    selected_epoch_: int | None

    def __init__(self, *, preset: str | None = None, device: str | torch.device = "auto", **settings: Any) -> None:
        if preset is not None and preset not in self.presets:
            raise InputError(f"unknown preset {preset!r}; {self.name} has {', '.join(self.presets)}")
        self.preset, self.device = preset, resolve_device(device)
        displaced = {other for name in settings for other in (_DISPLACES | self.displaces).get(name, ())}
        base = {name: value for name, value in self.presets.get(preset or "", {}).items() if name not in displaced}
        self.settings = self.settings_type.checked(base | settings)  # type: ignore[assignment]

    def __repr__(self) -> str:
        changed = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    @abstractmethod
    def _resolve(self, inputs: Inputs) -> _S:
        """Check the settings against the data, and fill in the defaults that depend on it."""

    @abstractmethod
    def _new_network(self) -> Network: ...

    @abstractmethod
    def _objective(self, inputs: Inputs, schedule: Schedule) -> Objective: ...

    def _finish(self, objective: Any) -> None:
        """Make the network ready for use, as training has it now. Training may go on afterwards."""

    def _needs_objective(self, schedule: Schedule) -> bool:
        """The untrained model is spared the preparation, unless `_finish` reads it."""
        return schedule.epochs > 0

    def _given(self, inputs: Inputs) -> SparseMatrix | None:
        """The graph that the model reads."""
        return inputs.graph

    def operator(self, inputs: Inputs) -> SparseMatrix:
        """The matrix that the encoder propagates with."""
        return gcn_operator(inputs.graph, self.settings_.self_weight)  # type: ignore[attr-defined]

    def _memory_advice(self) -> str:
        """Which settings to lower when the device runs out of memory."""
        size = getattr(self, "settings_", self.settings).batch_size
        step = f"lower batch_size from {size}, or fanouts" if size else "set batch_size to train sampled"
        return f"{step}; or set device='cpu'"

    def _check_features(self, inputs: Inputs) -> None:
        if inputs.structural != self.structural_features_:
            given = "none are given" if inputs.structural else "so it takes none"
            raise InputError(
                f"this model was fitted {'with' if inputs.structural else 'without'} features, and {given}"
            )
        if inputs.features.shape[1] != self.num_features_:
            raise InputError(f"features have {inputs.features.shape[1]} columns; the model takes {self.num_features_}")

    def prepare(self, inputs: Inputs) -> Inputs:
        """What the encoder takes: the operator in place of the graph, and scaled features."""
        self._check_features(inputs)
        return dataclasses.replace(
            inputs, adjacency=self.operator(inputs), features=self.network_.scaler(inputs.features)
        )

    @property
    def embedding_dim_(self) -> int:
        return self.settings_.out_dim  # type: ignore[attr-defined]

    def describe(self) -> str:
        return self.title

    def was_fitted_on(self, inputs: Inputs) -> bool:
        self._check_fitted()
        return torch.equal(fingerprint(inputs.features, self._given(inputs)), self.network_.fitted_on.cpu())

    def inputs(self, graph: Any, features: Any) -> Inputs:
        """Checked, and on the model's device."""
        if isinstance(graph, list | tuple):
            raise InputError(f"{self.title} takes one graph; AutoGCL and StructuralPretraining take collections")
        return Inputs.checked(graph, features, self.device)

    def training_inputs(self, graph: Any, features: Any) -> Inputs:
        return self.inputs(graph, features)

    def fit(
        self: _M,
        graph: Graphs | None = None,
        features: Any = None,
        *,
        select: Callable[[_M], float] | None = None,
        progress: bool = False,
    ) -> _M:
        """Train from scratch, without labels. A fit that fails leaves the model as it was.

        The result is the last step's, unless `select` is given: it gets the model every `select_every`
        epochs, and the epoch with its highest score is kept.
        """
        return self._fit_in_place(lambda: self.training_inputs(graph, features), select, progress)

    def _fit_in_place(
        self: _M, inputs: Callable[[], Inputs], select: Callable[[_M], float] | None, progress: bool
    ) -> _M:
        with showing_progress(progress), explaining_memory(self._memory_advice):
            self.__dict__ = self.fitted_copy(inputs(), select).__dict__
        return self

    def fitted_copy(self: _M, inputs: Inputs, select: Callable[[_M], float] | None = None, **changes: Any) -> _M:
        """A new model with these settings and some `changes` to them."""
        model = type(self)(preset=self.preset, device=self.device, **self.settings.model_dump() | changes)
        with reusing_memory(), explaining_memory(model._memory_advice), recording_searches() as searches:
            model._fit(inputs, select)
        model.history_.searches = sorted(searches)
        return model

    def _fit(self, inputs: Inputs, select: Callable[[Any], float] | None) -> None:
        if not len(inputs.features):
            raise InputError("every graph of the collection is empty")
        if len(inputs) < 2:
            raise InputError(
                f"{self.title} needs at least 2 {'graphs' if inputs.members else 'nodes'}, not {len(inputs)}"
            )
        settings = self._resolve(inputs)
        schedule = Schedule.of(settings, len(inputs))
        self.settings_ = settings.model_copy(update={"epochs": schedule.epochs, "batch_size": schedule.batch_size})
        self.num_features_, self.selected_epoch_, self.history_ = (
            inputs.features.shape[1],
            None,
            History(device=str(self.device)),
        )
        self.structural_features_ = inputs.structural
        self._initialize()
        self.network_.fitted_on = fingerprint(inputs.features, self._given(inputs))
        self.network_.scaler.fit(inputs.features, may_be_constant=inputs.structural)
        if not self._needs_objective(schedule):
            return
        objective = self._objective(inputs, schedule)
        every = settings.select_every or math.ceil(schedule.epochs / 10)

        def score(select: Callable[[Any], float]) -> float:
            self._finish(objective)
            if not isinstance(value := select(self), SupportsFloat) or math.isnan(value):
                raise InputError(f"select must return a number, not {value!r}")
            return value

        scoring = partial(score, select) if select else None
        self.history_, self.selected_epoch_ = train_selecting(
            objective, schedule, settings.seed, self.device, self.network_, scoring, every
        )
        if self.selected_epoch_ is None:
            self._finish(objective)
        self.network_.eval().zero_grad()

    def _initialize(self) -> None:
        with seeded_initialization(self.settings_.seed):
            self.network_ = self._new_network().to(self.device).eval()

    def _check_fitted(self) -> None:
        if not hasattr(self, "network_"):
            raise InputError(f"this {type(self).__name__} is not fitted yet; call fit first")

    @torch.no_grad()
    def embed(
        self,
        graph: Graphs | None,
        features: Any = None,
        *,
        nodes: Any = None,
        out: str | PathLike[str] | None = None,
        progress: bool = False,
    ) -> Tensor:
        """A float32 row for each node or graph, or for those that `nodes` names. The data need not be what was fitted.

        The result is on the device of `features`. With `out`, the rows go to that .npy file and the result maps it;
        on the CPU, layers in between go to disk too.
        """
        self._check_fitted()
        advice = "embed fewer nodes at a time with nodes=, or load the model with device='cpu'"
        with showing_progress(progress), explaining_memory(lambda: advice):
            inputs = self.inputs(graph, features)
            if out is None:
                return self.encode(inputs, nodes).to(features.device if isinstance(features, Tensor) else CPU)
            with atomically(Path(out)) as draft, draft.open("wb") as file:
                on_disk = (lambda *shape: _on_disk(draft.parent, shape)) if self.device == CPU else None
                np.save(file, self.encode(inputs, nodes, on_disk).cpu().numpy())
            return torch.from_numpy(np.load(out, mmap_mode="c"))

    @torch.no_grad()
    def encode(self, inputs: Inputs, nodes: Any = None, allocate: Allocate | None = None) -> Tensor:
        """`embed` for inputs that are checked already. The rows stay on the model's device."""
        ids = None if nodes is None else node_ids(nodes, len(inputs), "nodes").to(self.device)
        if not len(inputs.features):  # Empty graphs have no features to check, and pool to zero.
            return torch.zeros(len(inputs if ids is None else ids), self.embedding_dim_, device=self.device)
        if inputs.members is not None:
            return embed_graphs(self.network_.encoder, self.prepare(inputs), ids)
        return embed_nodes(self.network_.encoder, self.prepare(inputs), ids, allocate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `dglgcl.load` opens."""
        self._check_fitted()
        description = {
            "method": self.name,
            "preset": self.preset,
            "settings": self.settings.model_dump(),
            "resolved_settings": self.settings_.model_dump(),
            "num_features": self.num_features_,
            "structural_features": self.structural_features_,
            "selected_epoch": self.selected_epoch_,
            "history": dataclasses.asdict(self.history_),
        }
        write_model(path, description, self.network_.state_dict())

    @classmethod
    def restore(
        cls: type[_M], description: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device
    ) -> _M:
        model = cls(device=device, **description["settings"])
        model.preset, model.num_features_ = description["preset"], description["num_features"]
        model.settings_ = cls.resolved_type.checked(description["resolved_settings"])
        model.selected_epoch_, model.history_ = description["selected_epoch"], History(**description["history"])
        model.structural_features_ = description.get("structural_features", False)
        model._initialize()
        model.network_.load_state_dict(tensors)
        return model


def _on_disk(folder: Path, shape: tuple[int, ...]) -> Tensor:
    with tempfile.TemporaryFile(dir=folder) as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))
