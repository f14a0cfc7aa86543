"""SAIL's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from dglgcl_kernels import SparseMatrix

from ...encoders.dense import Init
from ...inputs import Inputs
from ...settings import Count, Counts, NonNegative, Positive, Rate, Share, check_fanouts
from ..defaults import self_weight_for, size_defaults
from ..node_settings import ReadoutSettings, ResolvedInput, encoder_width, node_defaults

# Dense features get no dropout, so that they are propagated only once. Sparse ones have far more weights to overfit.
_DENSE = {"steps": 120, "dropout": 0, "inter_weight": 10}
_SPARSE = {"steps": 60, "dropout": 0.5, "inter_weight": 2}
_USUAL: dict[str, Any] = {"out_dim": 512, "lr": 0.001}
_FROM_THE_BASIS = {"steps": 40, "lr": 0.003, "score": "cosine"}
_HUGE = {"out_dim": 256, "lr": 0.0001, "score": "dot"}


class SailSettings(ReadoutSettings):
    steps: Count | None = None  # type: ignore[assignment]
    lr: Positive | None = None  # type: ignore[assignment]
    weight_decay: NonNegative = 0

    out_dim: Count | None = None
    hops: Count = 2
    self_weight: Rate | None = None
    init: Init = "orthogonal"
    dropout: Rate | None = None
    fanouts: Counts | None = None
    """The first hop gives a seed's positives, and `hops` more give their representations."""
    score: Literal["dot", "cosine"] | None = None
    temperature: Positive | None = None

    edge_weight: NonNegative = 1.0
    negatives: Annotated[int, Field(ge=1, le=100)] = 1
    intra_weight: NonNegative = 0.1
    set_size: Annotated[int, Field(ge=2, le=1000)] = 10
    inter_weight: NonNegative | None = None
    alpha: Share = 0.5
    fading: Share = 0.9
    """What the student keeps of its weights at a refresh. 1 turns fading off."""
    warmup: Rate = 0.5
    """The share of the steps before the first teacher."""
    refreshes: Count = 2
    """Teachers in a run. They divide the other steps evenly, so a run never ends just after fading."""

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
