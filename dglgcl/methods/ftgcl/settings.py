"""FT-GCL's settings, and the defaults that come from the data."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ...encoders.convolutions import Activation, Layer
from ...encoders.dense import Init
from ...inputs import Inputs
from ...settings import Count, Counts, Listed, NonNegative, Positive, Rate, check_fanouts
from ...structure.topology import TopologySettings
from ..defaults import self_weight_for, size_defaults
from ..node_settings import ReadoutSettings, ResolvedInput, encoder_width, node_defaults

View = Literal["feature", "topology", "neighborhood"]

_USUAL = {
    "last": {"out_dim": 512, "steps": 60, "lr": 0.0005, "temperature": 0.1, "center": False},
    "multiscale": {"out_dim": 512, "steps": 30, "lr": 0.002, "temperature": 0.5, "center": False},
}
_HUGE: dict[str, dict[str, Any]] = {
    "last": {"out_dim": 256, "temperature": 0.03, "center": True},
    "multiscale": {"out_dim": 256, "lr": 0.0001},
}


class FtgclSettings(ReadoutSettings, TopologySettings):
    steps: Count | None = None  # type: ignore[assignment]
    lr: Positive | None = None  # type: ignore[assignment]
    weight_decay: NonNegative = 0

    views: Annotated[tuple[View, ...], Listed, Field(min_length=1)] = ("feature", "topology", "neighborhood")
    """Taken in turn, one at each step."""
    k: Count = 7
    min_k: Count | None = None
    """A step draws its k from `min_k` to `k`. By default `min_k` is 5, or `k` if that is less."""
    topology_k: Count = 1
    min_topology_k: Count = 1
    direction: Literal["from_chosen", "to_chosen"] = "from_chosen"
    """Whether a node receives from the neighbours that it chose or, as in the authors' code, sends to them."""
    cache: bool = True

    encoder: Layer = "gcn"
    activation: Activation = "elu"
    init: Init = "orthogonal"
    self_weight: Rate | None = None
    num_layers: Count = 2
    hidden_dim: Count | None = None
    """By default `encoder_dim`, which is also the number of channels."""
    out_dim: Annotated[int, Field(ge=2)] | None = None
    center: bool | None = None
    """Subtract the mean embedding. Long training gives all rows a common part, which swamps their cosines."""
    proj_dim: Count = 128
    fanouts: Counts | None = None

    temperature: Positive | None = None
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
    others, by_size = len(inputs.features) - 1, size_defaults(s, inputs, _USUAL[s.readout], _HUGE[s.readout])
    ranges = {"k": s.k, "min_k": s.min_k or min(5, s.k), "topology_k": s.topology_k, "min_topology_k": s.min_topology_k}
    width = encoder_width(s, by_size["out_dim"], s.readout, own_encoder)
    sizes = {"fanouts": s.fanouts or (10,) * s.num_layers, "hidden_dim": s.hidden_dim or width, "encoder_dim": width}
    chosen: dict[str, Any] = node_defaults(s, inputs, s.readout, by_size["out_dim"], own_encoder) | by_size | sizes
    chosen["self_weight"] = self_weight_for(inputs, chosen["scaling"]) if s.self_weight is None else s.self_weight
    chosen["center"] &= s.readout == "last"  # The multi-scale readout centres by itself.
    return Resolved.checked(s.model_dump() | chosen | {name: min(k, others) for name, k in ranges.items()})
