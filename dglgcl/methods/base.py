"""What all methods share: settings, fitting, embedding and saving."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, SupportsFloat, TypeVar

import torch
from torch import Tensor, nn

from dglgcl_kernels import Matrix, Sampler, SparseMatrix, reusing_memory

from .. import ranks
from ..checkpoints import Checkpoints
from ..collapse import check_not_collapsed
from ..devices import CPU, computing, resolve_device
from ..digests import digest_of
from ..encoders import Allocate
from ..encoders.inference import embed_graphs, embed_nodes
from ..errors import InputError
from ..features import fingerprint
from ..foreign import ForeignSampler, describe_part
from ..graph_sets import Graphs
from ..graphs import gcn_operator
from ..ids import node_ids
from ..inputs import Inputs, features_of
from ..knn.engines import recording_searches
from ..mapped_arrays import compute_into
from ..objective import Objective, Schedule
from ..progress import showing_progress, task
from ..randomness import Draws, seeded_initialization
from ..schema import Names, id_texts, in_column_order, rows_with_ids
from ..settings import TrainingSettings
from ..storage import write_model
from ..training import History, Selection, Training
from .memory import check_memory
from .network import Network

_DISPLACES = {
    "steps": ("epochs",),
    "batch_size": ("full_graph",),
    "full_graph": ("batch_size",),
    "num_layers": ("fanouts",),
}
_CHECKED_ROWS = 256
_SELECTED_ON = "selected_on"
_EMBEDDING_ADVICE = "embed on the CPU into a file with out=, or fewer nodes at a time with nodes="
_S = TypeVar("_S", bound=TrainingSettings)
_M = TypeVar("_M", bound="Method[Any]")
CheckpointsLike = Checkpoints | str | PathLike[str] | None


class Method(ABC, Generic[_S]):
    """Settings go to the constructor and data to `fit`. What `fit` learns ends in an underscore."""

    name: ClassVar[str]
    title: ClassVar[str]
    settings_type: ClassVar[type[TrainingSettings]]
    resolved_type: ClassVar[type[TrainingSettings] | None] = None
    """That of `settings_`, if it is stricter."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    takes_collections: ClassVar[bool] = False
    takes_parts: ClassVar[tuple[str, ...]] = ("sampler",)
    """Which of a user's own parts it can train with."""
    displaces: ClassVar[dict[str, tuple[str, ...]]] = {}
    """A setting that is given by name wins over these other settings of a preset."""
    finishes_untrained: ClassVar[bool] = False
    """Whether even the untrained model needs `Objective.finish`. Otherwise it is spared the preparation."""

    settings: _S
    settings_: _S
    """With the defaults that depend on the data filled in."""
    network_: Network
    num_features_: int
    feature_names_: Names | None = None
    """Of the columns that `fit` had, if it had a table."""
    structural_features_: bool
    """Whether `fit` had no features, and computed them from the graph."""
    history_: History
    selected_epoch_: int | None
    selected_on_: Tensor | None = None
    """The labels that picked that epoch, and -1 for the other rows, where `select` said which."""
    _selection: Selection | None = None

    def __init__(
        self, *, preset: str | None = None, device: str | torch.device = "auto", sampler: Any = None, **settings: Any
    ) -> None:
        if preset is not None and preset not in self.presets:
            raise InputError(f"unknown preset {preset!r}; {self.name} has {', '.join(self.presets)}")
        self.preset, self.device = preset, resolve_device(device)
        self.parts = {} if sampler is None else {"sampler": ForeignSampler.checked(sampler)}
        if isinstance(settings.get("encoder"), nn.Module):
            self.parts["encoder"] = settings.pop("encoder")
        if refused := self.parts.keys() - self.takes_parts:
            raise InputError(f"{self.title} is defined by its own {min(refused)}, so it takes no other")
        displaced = {other for name in settings for other in (_DISPLACES | self.displaces).get(name, ())}
        base = {name: value for name, value in self.presets.get(preset or "", {}).items() if name not in displaced}
        self.settings = self.settings_type.checked(base | settings)  # type: ignore[assignment]
        self._named = set(settings)

    def __repr__(self) -> str:
        changed = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    def resolve(self, inputs: Inputs) -> _S:
        """Check the settings against the data, and fill in the defaults that depend on it."""
        return self.settings

    @abstractmethod
    def new_network(self) -> Network: ...

    @abstractmethod
    def new_objective(self, inputs: Inputs, schedule: Schedule) -> Objective: ...

    def new_sampler(self, inputs: Inputs, may_pad: bool = False) -> Sampler:
        if "sampler" in self.parts:
            return ForeignSampler(self.parts["sampler"])
        return Sampler(len(inputs.features), self.device, may_pad)

    def given_graph(self, inputs: Inputs) -> SparseMatrix | None:
        """The graph that the model reads."""
        return inputs.graph

    def operator(self, inputs: Inputs) -> SparseMatrix:
        """The matrix that the encoder propagates with."""
        return gcn_operator(inputs.graph, getattr(self.settings_, "self_weight", 0))

    def _memory_advice(self) -> str:
        """Which settings to lower when memory runs out."""
        size = getattr(self, "settings_", self.settings).batch_size
        step = f"lower batch_size from {size}, or fanouts" if size else "set batch_size to train sampled"
        return step if self.device == CPU else f"{step}; or set device='cpu'"

    def _check_features(self, inputs: Inputs) -> None:
        if inputs.structural != self.structural_features_:
            given = "none are given" if inputs.structural else "so it takes none"
            raise InputError(
                f"this model was fitted {'with' if inputs.structural else 'without'} features, and {given}"
            )
        if inputs.features.shape[1] != self.num_features_:
            raise InputError(f"features have {inputs.features.shape[1]} columns; the model takes {self.num_features_}")

    def scaled_features(self, inputs: Inputs) -> Matrix:
        self._check_features(inputs)
        return self.network_.scaler(inputs.features)

    def prepare(self, inputs: Inputs) -> Inputs:
        """What the encoder takes: the operator in place of the graph, and scaled features."""
        self._check_features(inputs)
        return dataclasses.replace(inputs, adjacency=self.operator(inputs), features=self.scaled_features(inputs))

    @property
    def embedding_dim_(self) -> int:
        return self.settings_.out_dim  # type: ignore[attr-defined]

    @property
    def encoder_dim_(self) -> int:
        """The width of the encoder's own output."""
        return self.embedding_dim_

    @property
    def encoder_(self) -> nn.Module:
        """The trained encoder. One that was given comes back as a trained copy."""
        self.check_fitted()
        return getattr(self.network_.encoder, "module", self.network_.encoder)

    def describe(self) -> str:
        return self.title

    def _digest(self, inputs: Inputs) -> Tensor:
        return inputs.digest(with_graph=self.given_graph(inputs) is not None)

    def was_fitted_on(self, inputs: Inputs) -> bool:
        self.check_fitted()
        return torch.equal(self._digest(inputs), self.network_.fitted_on.cpu())

    def inputs(self, graph: Any, features: Any) -> Inputs:
        """Checked, on the model's device, and with the columns in the order that was fitted."""
        features = features_of(graph, features) if self.feature_names_ else features
        return self.training_inputs(graph, in_column_order(features, self.feature_names_))

    def training_inputs(self, graph: Any, features: Any) -> Inputs:
        if isinstance(graph, list | tuple):
            raise InputError(f"{self.title} takes one graph; AutoGCL and StructuralPretraining take collections")
        return Inputs.checked(graph, features, self.device)

    def fit(
        self: _M,
        graph: Graphs | None = None,
        features: Any = None,
        *,
        select: Callable[[_M], float] | None = None,
        checkpoints: CheckpointsLike = None,
        progress: bool = False,
    ) -> _M:
        """Train without labels. A fit that fails leaves the model as it was.

        The result is the last step's, unless `select` is given: it gets the model every `select_every`
        epochs, and the epoch with its highest score is kept. With `checkpoints`, a folder, training is saved
        there as it goes, and goes on from what is there.
        """
        return self._fit_in_place(lambda: self.training_inputs(graph, features), select, checkpoints, progress)

    def _fit_in_place(
        self: _M,
        inputs: Callable[[], Inputs],
        select: Callable[[_M], float] | None,
        checkpoints: CheckpointsLike,
        progress: bool,
    ) -> _M:
        if checkpoints is not None and not isinstance(checkpoints, Checkpoints):
            checkpoints = Checkpoints(checkpoints)
        with showing_progress(progress), computing(self._memory_advice):
            self.__dict__ = self.fitted_copy(inputs(), select, checkpoints).__dict__
        return self

    def fitted_copy(
        self: _M,
        inputs: Inputs,
        select: Callable[[_M], float] | None = None,
        checkpoints: Checkpoints | None = None,
        **changes: Any,
    ) -> _M:
        """A new model with these settings and some `changes` to them."""
        earlier = checkpoints.job_with_earlier_defaults(len(inputs)) if checkpoints else None
        model = self.continuing(earlier) if earlier else self._with_settings(self.settings.model_dump() | changes)
        with reusing_memory(), computing(model._memory_advice), recording_searches() as searches:
            model._fit(inputs, select, checkpoints)
        model.history_.searches = sorted(searches)
        return model

    def _with_settings(self: _M, settings: dict[str, Any]) -> _M:
        model = type(self)(preset=self.preset, device=self.device, **settings)
        model.parts, model._named = self.parts, self._named
        return model

    def continuing(self: _M, job: dict[str, Any]) -> _M:
        """A new model for a job that started under other defaults. It keeps those that the user does not name."""
        own = self.settings.model_dump()
        if job["method"] != self.name:
            return self._with_settings(own)
        return self._with_settings(own | {name: job[name] for name in own.keys() & job.keys() - self._named})

    def plan(self, inputs: Inputs) -> tuple[_S, Schedule]:
        """The settings and the schedule that a fit on these inputs has."""
        if not len(inputs.features):
            raise InputError("every graph of the collection is empty")
        if len(inputs) < 2:
            raise InputError(
                f"{self.title} needs at least 2 {'graphs' if inputs.members else 'nodes'}, not {len(inputs)}"
            )
        settings = self.resolve(inputs)
        schedule = Schedule.of(settings, len(inputs))
        return settings.model_copy(update={"epochs": schedule.epochs, "batch_size": schedule.batch_size}), schedule

    def job(self, inputs: Inputs, selects: bool) -> dict[str, Any]:
        """All that a checkpoint depends on."""
        members = inputs.members.indptr if inputs.members else None
        data = fingerprint(self.network_.fitted_on, members, inputs.edge_features, inputs.labels).numpy().tobytes()
        ids = None if inputs.ids is None else digest_of([], id_texts(inputs.ids).to_pylist())
        about = {"method": self.name, "data": data.hex(), "ids": ids, "ranks": ranks.count(), "selection": selects}
        return (
            about
            | {"columns": inputs.feature_names and digest_of([], inputs.feature_names)}
            | {f"own {name}": describe_part(self.parts.get(name)) for name in ("encoder", "sampler")}
            | self.settings_.model_dump()
        )

    def start(self, inputs: Inputs) -> Schedule:
        """Make this the untrained network for these inputs, before any preparation."""
        self.settings_, schedule = self.plan(inputs)
        if self.device == CPU:
            check_memory(self.settings_, inputs)
        self.num_features_, self.structural_features_ = inputs.features.shape[1], inputs.structural
        self.feature_names_ = inputs.feature_names
        self.selected_epoch_, self.history_ = None, History(device=str(self.device))
        self._initialize()
        self.network_.fitted_on = self._digest(inputs)
        self.network_.scaler.fit(inputs.features, may_be_constant=inputs.structural)
        return schedule

    def _fit(self, inputs: Inputs, select: Callable[[Any], float] | None, checkpoints: Checkpoints | None) -> None:
        with task("Preparing", None):
            schedule = self.start(inputs)
            saved = checkpoints.open(self.job(inputs, select is not None), len(inputs)) if checkpoints else None
        if schedule.epochs or self.finishes_untrained:
            self._train(inputs, schedule, select, checkpoints, saved)
        with task("Finishing", None):
            rows = self.fit_output(inputs)
            if rows is None and schedule.epochs:
                rows = self.encode(inputs, Draws(0, "collapse").subset(len(inputs), _CHECKED_ROWS))
            if rows is not None:
                check_not_collapsed(rows, inputs)

    def fit_output(self, inputs: Inputs) -> Tensor | None:
        """Fit what comes after the trained encoder. If that yields some embeddings, return them."""
        return None

    def _train(
        self,
        inputs: Inputs,
        schedule: Schedule,
        select: Callable[[Any], float] | None,
        checkpoints: Checkpoints | None,
        saved: dict[str, Any] | None,
    ) -> None:
        with task("Preparing", None):
            objective = self.new_objective(inputs, schedule)
        every = self.settings_.select_every or math.ceil(schedule.epochs / 10)
        selection = Selection(self.network_, partial(self._score, objective, inputs, select), every) if select else None
        training = Training(objective, schedule, self.device, selection, checkpoints)
        self._selection = selection
        if saved:
            training.restore(saved)
            saved.clear()
        self.history_, self.selected_epoch_ = training.run(), selection.restore_best() if selection else None
        self.selected_on_, self._selection = selection.labels if selection else None, None
        if self.selected_epoch_ is None:
            with task("Finishing", None):
                objective.finish()
        self.network_.eval().zero_grad()

    def _score(self, objective: Objective, inputs: Inputs, select: Callable[[Any], float]) -> float:
        objective.finish()
        self.fit_output(inputs)
        if not isinstance(value := select(self), SupportsFloat) or math.isnan(value):
            raise InputError(f"select must return a number, not {value!r}")
        return value

    def note_labels_read(self, inputs: Inputs, labels: Tensor, rows: Tensor) -> None:
        """While `select` runs: these rows' labels pick the epoch, so no later test may have them."""
        if self._selection and self.was_fitted_on(inputs):
            self._selection.mark(labels, rows)

    def _initialize(self) -> None:
        with seeded_initialization(self.settings_.seed):
            self.network_ = self.new_network().to(self.device).eval()

    def check_fitted(self) -> None:
        if not hasattr(self, "network_"):
            raise InputError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def embed(
        self,
        graph: Graphs | None,
        features: Any = None,
        *,
        nodes: Any = None,
        ids: Any = None,
        out: str | PathLike[str] | None = None,
        progress: bool = False,
    ) -> Tensor:
        """A float32 row for each node or graph, or for some. The data need not be what was fitted.

        `nodes` picks by row numbers from 0, or by a mask. `ids` picks by your own ids, which `graph.node_ids` lists.
        The result is on the device of `features`. With `out`, the rows go to that .npy file and the result maps it;
        on the CPU, layers in between go to disk too.
        """
        self.check_fitted()
        with showing_progress(progress), computing(lambda: _EMBEDDING_ADVICE):
            inputs = self.inputs(graph, features)
            if ids is not None:
                if nodes is not None:
                    raise InputError("give nodes, which are row numbers, or ids, but not both")
                nodes = rows_with_ids(ids, inputs.ids, len(inputs))
            if out is None:
                return self.encode(inputs, nodes).to(features.device if isinstance(features, Tensor) else CPU)
            return self.encode_into(Path(out), inputs, nodes)

    @computing(lambda: _EMBEDDING_ADVICE)
    def encode_into(self, path: Path, inputs: Inputs, nodes: Any = None) -> Tensor:
        return compute_into(path, lambda on_disk: self.encode(inputs, nodes, on_disk if self.device == CPU else None))

    @torch.no_grad()
    @reusing_memory()
    def encode(self, inputs: Inputs, nodes: Any = None, allocate: Allocate | None = None) -> Tensor:
        """`embed` for inputs that are checked already. The rows stay on the model's device."""
        ids = None if nodes is None else node_ids(nodes, len(inputs), "nodes").to(self.device)
        if not len(inputs.features):  # Empty graphs have no features to check, and pool to zero.
            return torch.zeros(len(inputs if ids is None else ids), self.embedding_dim_, device=self.device)
        if inputs.members is not None:
            return embed_graphs(self.network_.encoder, self.prepare(inputs), ids)
        return self.encode_nodes(inputs, ids, allocate)

    def encode_nodes(self, inputs: Inputs, ids: Tensor | None, allocate: Allocate | None) -> Tensor:
        return embed_nodes(self.network_.encoder, self.prepare(inputs), ids, allocate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `dglgcl.load` opens."""
        self.check_fitted()
        description = {
            "method": self.name,
            "preset": self.preset,
            "settings": self.settings.model_dump(),
            "resolved_settings": self.settings_.model_dump(),
            "num_features": self.num_features_,
            "feature_names": self.feature_names_,
            "structural_features": self.structural_features_,
            "own_encoder": type(self.parts["encoder"]).__name__ if "encoder" in self.parts else None,
            "selected_epoch": self.selected_epoch_,
            "history": dataclasses.asdict(self.history_),
        }
        if ranks.leads():
            marked = {} if self.selected_on_ is None else {_SELECTED_ON: self.selected_on_}
            write_model(path, description, self.network_.state_dict() | marked)
        ranks.wait_for_all()

    @classmethod
    def restore(
        cls: type[_M],
        description: Mapping[str, Any],
        tensors: Mapping[str, Tensor],
        device: torch.device,
        encoder: nn.Module | None,
    ) -> _M:
        if (encoder is None) == bool(kind := description.get("own_encoder")):
            raise InputError(f"it needs encoder=, a {kind} of the same shape" if kind else "it takes no encoder=")
        model = cls(device=device, **description["settings"])
        model.parts = {} if encoder is None else {"encoder": encoder}
        model.preset, model.num_features_ = description["preset"], description["num_features"]
        model.settings_ = (cls.resolved_type or cls.settings_type).checked(description["resolved_settings"])
        model.selected_epoch_, model.history_ = description["selected_epoch"], History(**description["history"])
        model.structural_features_ = description.get("structural_features", False)
        model.feature_names_ = tuple(description.get("feature_names") or ()) or None
        model.selected_on_ = tensors.get(_SELECTED_ON)
        model._initialize()
        model.network_.load_state_dict({name: tensor for name, tensor in tensors.items() if name != _SELECTED_ON})
        return model
