"""What all methods share: settings, fitting, embedding and saving."""

import copy
import dataclasses
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, SupportsFloat, TypeVar

import dgl
import numpy as np
import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, Sampler, SparseMatrix, reusing_memory, take_rows

from ..devices import CPU, explaining_memory, place, resolve_device
from ..encoders import GCN, Allocate
from ..errors import InputError
from ..features import check_features
from ..files import atomically
from ..graphs import to_adjacency
from ..ids import node_ids
from ..knn.engines import recording_searches
from ..progress import showing_progress
from ..randomness import seeded_initialization
from ..settings import TrainingSettings
from ..storage import write_model
from ..training import History, Objective, Schedule, train

_S = TypeVar("_S", bound=TrainingSettings)
_M = TypeVar("_M", bound="Method[Any]")


class Network(nn.Module):
    """The part of a method that is saved."""

    encoder: GCN


@dataclasses.dataclass(frozen=True)
class Inputs:
    adjacency: SparseMatrix | None
    features: Matrix

    @staticmethod
    def checked(graph: dgl.DGLGraph | None, features: Any, device: torch.device = CPU) -> "Inputs":
        matrix = check_features(features)
        if isinstance(graph, dgl.DGLGraph) and graph.num_nodes() != len(matrix):
            raise InputError(f"features have {len(matrix)} rows, but the graph has {graph.num_nodes()} nodes")
        return Inputs(None if graph is None else to_adjacency(graph, device), place(matrix, device))


class Method(ABC, Generic[_S]):
    """Settings go to the constructor and data to `fit`. What `fit` learns ends in an underscore."""

    name: ClassVar[str]
    settings_type: ClassVar[type[TrainingSettings]]
    resolved_type: ClassVar[type[TrainingSettings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]

    settings: _S
    settings_: _S
    """With the defaults that depend on the data filled in."""
    network_: Network
    num_features_: int
    history_: History
    selected_epoch_: int | None

    def __init__(self, *, preset: str | None = None, device: str | torch.device = "auto", **settings: Any) -> None:
        if preset is not None and preset not in self.presets:
            raise InputError(f"unknown preset {preset!r}; {self.name} has {', '.join(self.presets)}")
        self.preset, self.device = preset, resolve_device(device)
        base = dict(self.presets[preset]) if preset else {}
        if "steps" in settings:  # What is asked for by name wins over the preset's way of saying it.
            base.pop("epochs", None)
        if "k" in settings:
            base.pop("candidates", None)
        if "batch_size" in settings:
            base.pop("full_graph", None)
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

    @abstractmethod
    def _finish(self, objective: Any) -> None:
        """Make the network ready for use, as training has it now. Training may go on afterwards."""

    @abstractmethod
    def operator(self, inputs: Inputs) -> SparseMatrix:
        """The matrix that the encoder propagates with."""

    @abstractmethod
    def _memory_advice(self) -> str:
        """Which settings to lower when the device runs out of memory."""

    def inputs(self, graph: dgl.DGLGraph | None, features: Any) -> Inputs:
        """Checked, and on the model's device."""
        return Inputs.checked(graph, features, self.device)

    def fit(
        self: _M,
        graph: dgl.DGLGraph | None,
        features: Any,
        *,
        select: Callable[[_M], float] | None = None,
        progress: bool = False,
    ) -> _M:
        """Train from scratch, without labels. A fit that fails leaves the model as it was.

        The result is the last step's, unless `select` is given: it gets the model every `select_every`
        epochs, and the epoch with its highest score is kept.
        """
        model = type(self)(preset=self.preset, device=self.device, **self.settings.model_dump())
        with showing_progress(progress), reusing_memory(), explaining_memory(model._memory_advice):
            with recording_searches() as searches:
                model._fit(self.inputs(graph, features), select)
            model.history_.searches = sorted(searches)
        self.__dict__ = model.__dict__
        return self

    def _fit(self, inputs: Inputs, select: Callable[[Any], float] | None) -> None:
        settings = self._resolve(inputs)
        schedule = Schedule.of(settings, len(inputs.features))
        self.settings_ = settings.model_copy(update={"epochs": schedule.epochs, "batch_size": schedule.batch_size})
        self.num_features_, self.selected_epoch_, self.history_ = inputs.features.shape[1], None, History()
        self._initialize()
        objective = self._objective(inputs, schedule)
        every = settings.select_every or math.ceil(schedule.epochs / 10)
        best_score, best_state = -math.inf, None

        def validate(epoch: int) -> None:
            nonlocal best_score, best_state
            if select and (epoch % every == 0 or epoch == schedule.epochs):
                self._finish(objective)
                if not isinstance(score := select(self), SupportsFloat) or math.isnan(score):
                    raise InputError(f"select must return a number, not {score!r}")
                if score > best_score:
                    best_score, best_state, self.selected_epoch_ = (
                        score,
                        copy.deepcopy(self.network_.state_dict()),
                        epoch,
                    )

        self.history_ = train(objective, schedule, settings.seed, self.device, validate)
        if best_state is None:
            self._finish(objective)
        else:
            self.network_.load_state_dict(best_state)
        self.network_.zero_grad()

    def _initialize(self) -> None:
        with seeded_initialization(self.settings_.seed):
            self.network_ = self._new_network().to(self.device)

    def _check_fitted(self) -> None:
        if not hasattr(self, "network_"):
            raise InputError(f"this {type(self).__name__} is not fitted yet; call fit first")

    @torch.no_grad()
    def embed(
        self,
        graph: dgl.DGLGraph | None,
        features: Any,
        *,
        nodes: Any = None,
        out: str | PathLike[str] | None = None,
        progress: bool = False,
    ) -> Tensor:
        """A float32 row for each node, or for each of `nodes`. The data need not be what was fitted.

        The result is on the device of `features`. With `out`, the rows go to that .npy file and the result maps it;
        on the CPU, layers in between go to disk too.
        """
        self._check_fitted()
        advice = "embed fewer nodes at a time with nodes=, or load the model with device='cpu'"
        with showing_progress(progress), explaining_memory(lambda: advice):
            inputs = self.inputs(graph, features)
            if out is None:
                return self._encode(inputs, nodes).to(features.device if isinstance(features, Tensor) else CPU)
            with atomically(Path(out)) as draft, draft.open("wb") as file:
                on_disk = (lambda *shape: _on_disk(draft.parent, shape)) if self.device == CPU else None
                np.save(file, self._encode(inputs, nodes, on_disk).cpu().numpy())
            return torch.from_numpy(np.load(out, mmap_mode="c"))

    def _encode(self, inputs: Inputs, nodes: Any, allocate: Allocate | None = None) -> Tensor:
        if inputs.features.shape[1] != self.num_features_:
            raise InputError(f"features have {inputs.features.shape[1]} columns; the model takes {self.num_features_}")
        seeds = rows = None
        if nodes is not None:
            seeds, rows = (
                ids.to(self.device)
                for ids in node_ids(nodes, len(inputs.features), "nodes").unique(return_inverse=True)
            )
        operator, encoder = self.operator(inputs), self.network_.encoder
        around = Sampler(len(operator), self.device).sample(operator, seeds, [-1] * len(encoder.layers), 0)
        blocks = around.blocks(around.estimate(around.of_entries(operator.values)))
        vectors = encoder.infer(blocks, take_rows(inputs.features, around.nodes), allocate)
        return vectors if rows is None else vectors[rows]

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `dglgcl.load` opens."""
        self._check_fitted()
        description = {
            "method": self.name,
            "preset": self.preset,
            "settings": self.settings.model_dump(),
            "resolved_settings": self.settings_.model_dump(),
            "num_features": self.num_features_,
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
        model._initialize()
        model.network_.load_state_dict(tensors)
        return model


def _on_disk(folder: Path, shape: tuple[int, ...]) -> Tensor:
    with tempfile.TemporaryFile(dir=folder) as file:
        return torch.from_numpy(np.memmap(file, np.float32, "w+", shape=shape))
