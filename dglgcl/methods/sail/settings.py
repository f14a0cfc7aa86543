"""SAIL's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from dglgcl._inputs import Inputs
from dglgcl.encoders import Init
from dglgcl.methods.base import (
    ReadoutSettings,
    ResolvedInput,
    encoder_width,
    node_defaults,
    self_weight_for,
    size_defaults,
)
from dglgcl.settings import Count, Counts, NonNegative, Positive, Rate, Share, check_fanouts
from dglgcl_kernels import SparseMatrix

# Dense features get no dropout, so that they are propagated only once. Sparse ones have far more weights to overfit.
_DENSE = {"steps": 120, "dropout": 0, "inter_weight": 10}
_SPARSE = {"steps": 60, "dropout": 0.5, "inter_weight": 2}
_USUAL: dict[str, Any] = {"out_dim": 512, "lr": 0.001}
_FROM_THE_BASIS = {"steps": 40, "lr": 0.003, "score": "cosine"}
_HUGE = {"out_dim": 256, "lr": 0.0001, "score": "dot"}


class SailSettings(ReadoutSettings):
    steps: Count | None = None  # type: ignore[assignment]
    """The least number of steps. By default 40; with `readout="last"` 120, or 60 for sparse features."""
    lr: Positive | None = None  # type: ignore[assignment]
    """Adam's learning rate. By default 0.003; with `readout="last"` 0.001; from a million nodes 0.0001."""
    weight_decay: NonNegative = 0
    """Adam's weight decay."""
    out_dim: Count | None = None
    """The embeddings' width. By default 512, or 256 from a million nodes."""
    hops: Count = 2
    """Times that the projected features are propagated."""
    self_weight: Rate | None = None
    """The share of its own state that a node keeps at each hop. By default 0.15 to 0.4, from the data."""
    init: Init = "orthogonal"
    """`orthogonal` or `xavier` weights. Both have the same variance; orthogonal ones lose less of the features."""
    dropout: Rate | None = None
    """On the features. By default 0.5 for sparse ones, and 0 for dense ones, which are then propagated once."""
    fanouts: Counts | None = None
    """Neighbours sampled for a seed's positives, and then at each of `hops`; -1 for all. By default 5 at each."""
    score: Literal["dot", "cosine"] | None = None
    """`psi` in the loss. By default `cosine`; with `readout="last"`, `dot` from a million nodes and for sparse features
    scaled by `tfidf` or `l2`."""
    temperature: Positive | None = None
    """Divides `psi`. By default 0.1 for `dot`, and for `cosine` 0.5, or 0.2 with `readout="last"`."""
    edge_weight: NonNegative = 1.0
    """The weight of edge ranking."""
    negatives: Annotated[int, Field(ge=1, le=100)] = 1
    """Non-neighbours drawn for each edge."""
    intra_weight: NonNegative = 0.1
    """The weight of intra-distillation."""
    set_size: Annotated[int, Field(ge=2, le=1000)] = 10
    """Nodes in each random set of intra-distillation."""
    inter_weight: NonNegative | None = None
    """The weight of inter-distillation. By default 10, or 2 for sparse features. 0 leaves the teacher out."""
    alpha: Share = 0.5
    """The neighbours' share of the target of inter-distillation. The teacher has the rest."""
    fading: Share = 0.9
    """What the student keeps of its weights at a refresh. 1 turns fading off."""
    warmup: Rate = 0.5
    """The share of the steps before the first teacher."""
    refreshes: Count = 2
    """Teachers in a run. They divide the steps after the warm-up evenly."""

    @model_validator(mode="after")
    def _consistent(self) -> "SailSettings":
        check_fanouts(self.fanouts, self.hops + 1, f"the positives' hop and hops={self.hops}")
        if self.edge_weight == self.intra_weight == self.inter_weight == 0:
            raise ValueError("edge_weight, intra_weight and inter_weight are all zero, which leaves no loss")
        return self


class Resolved(ResolvedInput, SailSettings):
    """The settings that training sees: no default is left open."""

    encoder_dim: Count
    self_weight: Rate
    steps: Count
    out_dim: Count
    lr: Positive
    dropout: Rate
    inter_weight: NonNegative
    score: Literal["dot", "cosine"]
    temperature: Positive
    fanouts: Counts


def resolve(s: SailSettings, inputs: Inputs) -> Resolved:
    chosen: dict[str, Any] = node_defaults(s, inputs, s.readout, s.out_dim or _USUAL["out_dim"]) | {
        "fanouts": s.fanouts or (5,) * (s.hops + 1)
    }
    chosen["self_weight"] = self_weight_for(inputs, chosen["scaling"]) if s.self_weight is None else s.self_weight
    sparse = isinstance(inputs.features, SparseMatrix)
    usual: dict[str, Any] = (_SPARSE if sparse else _DENSE) | _USUAL
    usual["score"] = "dot" if sparse and chosen["scaling"] in ("l2", "tfidf") else "cosine"
    if s.readout == "multiscale":
        chosen |= size_defaults(s, inputs, usual | _FROM_THE_BASIS, _HUGE | {"score": "cosine"})
    else:
        chosen |= size_defaults(s, inputs, usual, _HUGE)
    cosines = 0.5 if s.readout == "multiscale" else 0.2
    chosen["temperature"] = s.temperature or (0.1 if chosen["score"] == "dot" else cosines)
    chosen["encoder_dim"] = encoder_width(s, chosen["out_dim"], s.readout)
    return Resolved.checked(s.model_dump() | chosen)
