"""FT-GCL's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator

from dglgcl._inputs import Inputs
from dglgcl.encoders import Activation, Init, Layer
from dglgcl.methods.base import (
    ReadoutSettings,
    ResolvedInput,
    encoder_width,
    node_defaults,
    self_weight_for,
    size_defaults,
)
from dglgcl.settings import Count, Counts, Listed, NonNegative, Positive, Rate, check_fanouts
from dglgcl.structure.topology import TopologySettings

View = Literal["feature", "topology", "neighborhood"]
_Views = Annotated[tuple[View, ...], Listed, Field(min_length=1)]

_USUAL = {
    "last": {"out_dim": 512, "steps": 60, "lr": 0.0005, "temperature": 0.1, "center": False},
    "multiscale": {"out_dim": 512, "steps": 30, "lr": 0.002, "temperature": 0.5, "center": False},
}
_HUGE: dict[str, dict[str, Any]] = {
    "last": {"out_dim": 256, "temperature": 0.03, "center": True},
    "multiscale": {"out_dim": 256, "lr": 0.0001, "views": ("feature", "neighborhood")},
}


class FtgclSettings(ReadoutSettings, TopologySettings):
    steps: Count | None = None  # type: ignore[assignment]
    """The least number of steps. By default 30, or 60 with `readout="last"`."""
    lr: Positive | None = None  # type: ignore[assignment]
    """Adam's learning rate. By default 0.002, or 0.0001 from a million nodes; with `readout="last"` 0.0005."""
    weight_decay: NonNegative = 0
    """Adam's weight decay."""
    views: _Views | None = None
    """Taken in turn, one at each step. By default `feature`, `topology` and `neighborhood`. From a million nodes, the
    multi-scale readout does without `topology`, which would double the time."""
    k: Count = 7
    """The most neighbours of a node in the feature and neighbourhood views."""
    min_k: Count | None = None
    """A step draws its k from `min_k` to `k`. By default 5, or `k` if that is less."""
    topology_k: Count = 1
    """The most neighbours of a node in the topology view."""
    min_topology_k: Count = 1
    """The fewest neighbours of a node in the topology view."""
    direction: Literal["from_chosen", "to_chosen"] = "from_chosen"
    """Whether a node receives from the neighbours that it chose or, as in the authors' code, sends to them."""
    cache: bool = True
    """Keep the views' rankings on disk for later runs. The cache holds the latest 2 GiB of them."""
    encoder: Layer = "gcn"
    """The kind of layer: `gcn`, single-head `gat`, or `sage`, which learns its self weight. Or your own module."""
    activation: Activation = "elu"
    """After every layer: `elu` or `prelu`."""
    init: Init = "orthogonal"
    """`orthogonal` or `xavier` weights. Both have the same variance; orthogonal ones lose less of the features."""
    self_weight: Rate | None = None
    """The share of its own state that a node keeps at each hop. By default 0.15 to 0.4, from the data."""
    num_layers: Count = 2
    """Of the encoder."""
    hidden_dim: Count | None = None
    """The hidden layers' width. By default `encoder_dim`, which is also the number of channels."""
    out_dim: Annotated[int, Field(ge=2)] | None = None
    """The embeddings' width. By default 512, or 256 from a million nodes."""
    center: bool | None = None
    """With `readout="last"`, subtract the mean row, which long training makes large. By default from a million
    nodes."""
    proj_dim: Count = 128
    """The inner width of the projection head."""
    fanouts: Counts | None = None
    """Neighbours sampled at each hop from the seeds, -1 for all. By default 10 at each."""
    temperature: Positive | None = None
    """Of the loss. By default 0.5; with `readout="last"` 0.1, or 0.03 from a million nodes."""
    positive_in_denominator: bool = False
    """False is the paper's formula, true its code's."""

    @model_validator(mode="after")
    def _consistent(self) -> "FtgclSettings":
        check_fanouts(self.fanouts, self.num_layers, f"num_layers={self.num_layers}")
        for name, least, most in (("k", self.min_k, self.k), ("topology_k", self.min_topology_k, self.topology_k)):
            if least is not None and least > most:
                raise ValueError(f"min_{name}={least} must be at most {name}={most}")
        return self


class Resolved(ResolvedInput, FtgclSettings):
    """The settings that training sees: no default is left open."""

    views: _Views
    encoder_dim: Annotated[int, Field(ge=2)]
    steps: Count
    lr: Positive
    self_weight: Rate
    hidden_dim: Count
    out_dim: Annotated[int, Field(ge=2)]
    temperature: Positive
    center: bool = False
    min_k: Count
    fanouts: Counts

    def k_range(self, view: View) -> tuple[int, int]:
        return (self.min_topology_k, self.topology_k) if view == "topology" else (self.min_k, self.k)


def resolve(s: FtgclSettings, inputs: Inputs, own_encoder: bool) -> Resolved:
    usual = _USUAL[s.readout] | {"views": get_args(View)}
    others, by_size = len(inputs.features) - 1, size_defaults(s, inputs, usual, _HUGE[s.readout])
    ranges = {"k": s.k, "min_k": s.min_k or min(5, s.k), "topology_k": s.topology_k, "min_topology_k": s.min_topology_k}
    width = encoder_width(s, by_size["out_dim"], s.readout, own_encoder)
    sizes = {"fanouts": s.fanouts or (10,) * s.num_layers, "hidden_dim": s.hidden_dim or width, "encoder_dim": width}
    chosen: dict[str, Any] = node_defaults(s, inputs, s.readout, by_size["out_dim"], own_encoder) | by_size | sizes
    chosen["self_weight"] = self_weight_for(inputs, chosen["scaling"]) if s.self_weight is None else s.self_weight
    chosen["center"] &= s.readout == "last"  # The multi-scale readout centres by itself.
    return Resolved.checked(s.model_dump() | chosen | {name: min(k, others) for name, k in ranges.items()})
