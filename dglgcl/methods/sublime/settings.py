"""SUBLIME's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator
from torch import Tensor

from dglgcl._inputs import Inputs, Scaling
from dglgcl._utils.devices import stored_values
from dglgcl._utils.errors import InputError
from dglgcl._utils.limits import gib
from dglgcl.knn.search import Metric, check_k
from dglgcl.methods.base import (
    ReadoutSettings,
    ResolvedInput,
    encoder_width,
    node_defaults,
    scaled_edge_signal,
)
from dglgcl.objective import Schedule
from dglgcl.settings import BatchSize, Count, Counts, NonNegative, Positive, Rate, Share, check_fanouts
from dglgcl_kernels import MIN_TEMPERATURE

ALL_PAIRS_UP_TO = 10_000
_BYTES_FOR_A_FREE_PAIR = 80
_DEFAULT_K = {"refinement": 10, "inference": 20}
_ON_A_LAST_LAYER = {"steps": 200, "hidden_dim": 256, "tau": 0.999}
_FROM_THE_BASIS = {"steps": 40, "hidden_dim": 128, "tau": 0.9, "lr": 0.002, "temperature": 0.5}
_WITH_A_LEARNER = {"lr": 0.0003, "learner_mask": 0.4, "anchor_mask": 0.4, "edge_drop": 0.5, "temperature": 0.2}
# Where the graph stays as given, masks have no learner to teach, and only hide features from the encoder.
_ENCODER_ALONE = {"lr": 0.001, "learner_mask": 0.0, "anchor_mask": 0.0, "edge_drop": 0.7, "temperature": 0.05}


class SublimeSettings(ReadoutSettings):
    steps: Count | None = None  # type: ignore[assignment]
    """The least number of steps. By default 40, or 200 with `readout="last"`."""
    lr: Positive | None = None  # type: ignore[assignment]
    """Adam's learning rate. By default 0.002, or 0.0003 with `readout="last"`."""
    mode: Literal["inference", "refinement"] | None = None
    """By default refinement if there is a graph with edges. Inference ignores the graph."""
    learner: Literal["attentive", "mlp", "gnn", "fgp"] = "attentive"
    """What scores a pair of nodes: `attentive`, `mlp`, `gnn` or `fgp`."""
    activation: Literal["relu", "tanh"] | None = None
    """Between the learner's two layers. By default `tanh` if its input can be negative, else `relu`."""
    learner_lr: Positive | None = None
    """By default 0.01 for `fgp`, and for `attentive` in refinement; else `lr` if you set it, or 0.0003."""
    tanh_scale: Positive | None = None
    """Multiplies the input of `tanh`. By default 1, or less if raw features would saturate it."""
    k: Count | None = None
    """Neighbours that each node chooses. By default 10 in refinement and 20 in inference, if there are that many."""
    metric: Metric = "cosine"
    """Of the kNN graph that `fgp` starts from: `cosine` or `euclidean`. The other learners score by cosine."""
    neighbors: Literal["candidates", "batch", "exact"] = "candidates"
    """Where a node's top k come from: `candidates`, `batch` or `exact`, which for `fgp` means every pair."""
    candidates: Count | None = None
    """Candidates that each node keeps. By default 2k."""
    refresh_steps: Count = 100
    """Steps between global searches for candidates; they happen at the start of an epoch."""
    search_batch_size: BatchSize | None = None
    """Nodes in a block of the batch-local top-k. By default 2,000 for `batch` and 256 for `candidates`."""
    two_hop_fanout: Annotated[int, Field(ge=0)] = 8
    """FGP's candidates include two-hop neighbours, through at most this many edges of each node."""
    keep_given: bool = True
    """Keep the given edges in the learned graph. False is the paper's rule: features alone build it."""
    reweighting: Rate | None = None
    """The share of a given edge's weight that follows the learner's score. By default up to 0.6."""
    feature_weight: NonNegative | None = None
    """The weight of a chosen neighbour, where the mean given edge has one. By default from the data."""
    hidden_dim: Count | None = None
    """The encoder's hidden width. By default 128, or 256 with `readout="last"`."""
    out_dim: Count = 256
    """The embeddings' width."""
    proj_dim: Count = 64
    """The projection head's width."""
    num_layers: Count = 2
    """Of the encoder."""
    fanouts: Counts | None = None
    """Neighbours sampled at each hop from the seeds, -1 for all. By default 10 at each."""
    dropout: Rate = 0.0
    """In the encoder."""
    learner_mask: Rate | None = None
    """The share of feature columns masked in the learner view. By default 0.4."""
    anchor_mask: Rate | None = None
    """The share of feature columns masked in the anchor view. By default 0.4."""
    edge_drop: Rate | None = None
    """The share of edges dropped in each view. By default 0.5."""
    temperature: Annotated[float, Field(ge=MIN_TEMPERATURE)] | None = None
    """Of the loss; at least 0.02. By default 0.5, or 0.2 with `readout="last"`."""
    symmetric_loss: bool = True
    """False keeps only the direction from the anchor to the learner."""
    positive_in_denominator: bool = False
    """True is the paper's formula, false its code's."""
    contrast_batch_size: BatchSize | None = 512
    """Negatives come from random blocks of this size. None takes the whole batch."""
    tau: Share | None = None
    """What the anchor keeps of itself at an update. By default 0.9, or 0.999 with `readout="last"`."""
    anchor_every: Count | None = None
    """Steps between anchor updates. By default a third of an epoch, from 10 to 400."""
    anchor_size: Positive = 3
    """The anchor's learned part has at most this many times k entries a node, plus the number of given edges."""

    @model_validator(mode="after")
    def _consistent(self) -> "SublimeSettings":
        check_fanouts(self.fanouts, self.num_layers, f"num_layers={self.num_layers}")
        if self.learner == "fgp" and self.neighbors == "batch":
            raise ValueError("learner='fgp' takes no top-k, so neighbors must be 'candidates' or 'exact', not 'batch'")
        if self.learner != "fgp" and self.metric != "cosine":
            raise ValueError(f"metric={self.metric!r} is for learner='fgp'; the {self.learner} learner uses cosine")
        return self


class Resolved(ResolvedInput, SublimeSettings):
    """The settings that training sees: no default is left open."""

    mode: Literal["inference", "refinement"]
    activation: Literal["relu", "tanh"]
    learner_lr: Positive
    tanh_scale: Positive
    k: Count
    candidates: Count
    search_batch_size: BatchSize
    reweighting: Rate
    feature_weight: NonNegative
    fanouts: Counts
    lr: Positive
    learner_mask: Rate
    anchor_mask: Rate
    edge_drop: Rate
    temperature: Annotated[float, Field(ge=MIN_TEMPERATURE)]
    steps: Count
    hidden_dim: Count
    tau: Share
    encoder_dim: Count
    anchor_every: Count

    @property
    def reads_context(self) -> bool:
        return _reads_context(self, self.mode)

    @property
    def fixes_graph(self) -> bool:
        return _fixes_graph(self, self.mode, self.reweighting, self.feature_weight)


def _reads_context(s: SublimeSettings, mode: str) -> bool:
    """Whether the learner compares nodes by their surroundings too, and not by their features alone."""
    return s.readout == "multiscale" and mode == "refinement" and s.learner in ("attentive", "mlp")


def _fixes_graph(s: SublimeSettings, mode: str, reweighting: float, feature_weight: float) -> bool:
    return mode == "refinement" and s.keep_given and s.learner != "fgp" and reweighting == feature_weight == 0


def _typical_size(values: Tensor) -> float:
    """The root mean square of the non-zero values, from evenly spaced rows."""
    some = values[:: 1 + values.numel() // 2**20].double()
    return float((some.square().sum() / some.count_nonzero().clamp(min=1)).sqrt())


def _shares(s: SublimeSettings, inputs: Inputs, mode: str, k: int, scaling: Scaling) -> dict[str, float]:
    """How far the learner may move the given graph. Features alone are trusted as far as they predict its edges."""
    if _reads_context(s, mode):
        degree = inputs.graph.pattern.num_entries / len(inputs)
        shares = {"reweighting": 0.6, "feature_weight": 0.25 * degree / k}
    else:
        signal = scaled_edge_signal(inputs, scaling) if mode == "refinement" else 0
        trust = min(1.0, max(0.0, (signal - 0.1) / 0.15))
        shares = {"reweighting": 0.6 * trust, "feature_weight": 0.2 * trust}
    return {name: value if getattr(s, name) is None else getattr(s, name) for name, value in shares.items()}


def resolve(s: SublimeSettings, inputs: Inputs, own_encoder: bool) -> Resolved:
    size, given = len(inputs.features), inputs.adjacency
    has_edges = given is not None and given.pattern.num_entries > 0
    mode = s.mode or ("refinement" if has_edges else "inference")
    k = min(_DEFAULT_K[mode], size - 1) if s.k is None else s.k
    check_k(k, size)
    if mode == "refinement" and not has_edges:
        raise InputError("mode='refinement' needs a graph with edges")
    if s.learner == "gnn" and mode == "inference":
        raise InputError("learner='gnn' propagates over the given graph, so it is for refinement only")
    if s.learner == "fgp" and s.neighbors == "exact" and size > ALL_PAIRS_UP_TO:
        raise InputError(
            f"FGP on all pairs has {size**2:,} parameters here, in about {gib(_BYTES_FOR_A_FREE_PAIR * size**2)}, "
            f"and is limited to {ALL_PAIRS_UP_TO:,} nodes; set neighbors='candidates'"
        )
    if s.candidates is not None and s.candidates < k:
        raise InputError(f"candidates={s.candidates} must be at least k={k}")
    if s.neighbors == "batch" and s.search_batch_size is not None and s.search_batch_size < min(size, 2 * k + 2):
        raise InputError(f"search_batch_size={s.search_batch_size} must be at least 2k + 2 = {2 * k + 2}")
    shared = node_defaults(s, inputs, s.readout, s.out_dim, own_encoder)
    shares = _shares(s, inputs, mode, k, shared["scaling"])
    values = stored_values(inputs.features)
    # Without a graph, nothing holds a fast metric learner back from distorting the features.
    fast = s.learner == "fgp" or (s.learner == "attentive" and mode == "refinement")
    training = _ENCODER_ALONE if _fixes_graph(s, mode, **shares) else _WITH_A_LEARNER
    centred = shared["scaling"] == "standard" or shared["proximity_dim"] or _reads_context(s, mode)
    one_epoch = Schedule.of(s.model_copy(update={"epochs": 1}), size, inputs.runtime.ranks.count)
    defaults: dict[str, Any] = {
        **training | (_FROM_THE_BASIS if s.readout == "multiscale" else _ON_A_LAST_LAYER),
        "activation": "tanh" if centred or (values.numel() and values.min() < 0) else "relu",
        "learner_lr": 0.01 if fast else s.lr or training["lr"],
        "tanh_scale": 1 / max(1.0, _typical_size(values)) if shared["scaling"] == "raw" else 1,
        "search_batch_size": max(2000, 2 * k + 2) if s.neighbors == "batch" else 256,
        "anchor_every": min(400, max(10, one_epoch.steps // 3)),
        "fanouts": (10,) * s.num_layers,
    }
    chosen = {name: value for name, value in defaults.items() if getattr(s, name) is None}
    fitted = {"mode": mode, "k": k, "candidates": min(s.candidates or 2 * k, size - 1)}
    fitted["encoder_dim"] = encoder_width(s, s.out_dim, s.readout, own_encoder)
    return Resolved.checked(s.model_dump() | shared | shares | chosen | fitted)
