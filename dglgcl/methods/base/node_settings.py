"""The settings of the input features and of the readout, and their defaults."""

import math
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor

from dglgcl._inputs import Inputs, Scaling, choose_scaling
from dglgcl._utils.errors import InputError
from dglgcl.encoders import NEAR_HOPS, OWN_WIDTH
from dglgcl.settings import Count, TrainingSettings
from dglgcl.structure.proximity import count_regions
from dglgcl_kernels import squared_norms

from .defaults import HUGE_FROM

Width = Annotated[int, Field(ge=0, le=1024)]
Hops = Annotated[int, Field(ge=NEAR_HOPS, le=1000)]

_MOST_PROXIMITY = OWN_WIDTH - 4  # Beside the structural features.
_MANY_REGIONS = 600
_REGION_WIDTH = 256


class NodeSettings(TrainingSettings):
    scaling: Scaling | None = None
    """How the features are brought to one scale. By default their width and their share of zeros decide."""
    text_model: str | None = None
    """A sentence-transformers model, by name or folder, for a table's text. By default TF-IDF and a truncated SVD."""
    proximity_dim: Width | None = None
    """Proximity features for a graph, or a node type, without features. By default the root of the nodes, up to 124."""
    far_hops: Hops | None = None
    """Of the readout's far scale. By default 60 over the root of the mean degree, from 8 to 32."""
    region_dim: Width | None = None
    """Columns of the regions scale. By default 0 or, with very many regions, half of `out_dim` up to 256."""


class ReadoutSettings(NodeSettings):
    readout: Literal["multiscale", "last"] = "multiscale"
    """`multiscale`, or `last` for the paper's output: the encoder's own, trained from a random start."""
    encoder_dim: Count | None = None
    """The encoder's width. By default 128 at most; with `readout="last"` or your own encoder, `out_dim`."""


class ResolvedInput(NodeSettings):
    """Put it first among the bases of a method's resolved settings."""

    scaling: Scaling
    proximity_dim: Width
    far_hops: Hops
    region_dim: Width


def _lacks_features(inputs: Inputs, readout: str) -> bool:
    """Whether the graph does, or one of its node types."""
    if inputs.structural or not (inputs.types and inputs.types.nodes and readout == "multiscale"):
        return inputs.structural and inputs.members is None
    kinds, has_some = inputs.types.nodes[0], (squared_norms(inputs.features) > 0).cpu()
    return isinstance(inputs.features, Tensor) and len(kinds[has_some].unique()) < len(kinds.unique())


def node_defaults(
    s: NodeSettings, inputs: Inputs, readout: str, out_dim: int, own_encoder: bool = False
) -> dict[str, Any]:
    """A user's encoder is built for the given columns, so it gets no more unless that is asked for."""
    size, graph = len(inputs.features), inputs.adjacency
    degree = graph.pattern.num_entries / size if graph else math.inf
    proximity = 0 if own_encoder else min(_MOST_PROXIMITY, math.isqrt(size) + 1)
    if s.proximity_dim is not None:
        proximity = s.proximity_dim
    regions = s.region_dim
    if regions is None:
        may_pay = readout == "multiscale" and not inputs.structural and _MANY_REGIONS < size < HUGE_FROM
        count = inputs.remembered("count of regions", partial(count_regions, graph)) if may_pay and graph else 0
        regions = min(_REGION_WIDTH, out_dim // 2) if count > _MANY_REGIONS else 0
    return {
        "scaling": choose_scaling(inputs.features, s.scaling or ("rms" if inputs.columns else None)),
        "proximity_dim": proximity if _lacks_features(inputs, readout) else 0,
        # A walk on a denser graph forgets its start sooner.
        "far_hops": s.far_hops or min(32, max(8, round(60 / math.sqrt(max(1, degree))))),
        "region_dim": regions,
    }


def encoder_width(s: ReadoutSettings, out_dim: int, readout: str, own_encoder: bool = False) -> int:
    multiscale = readout == "multiscale"
    if not multiscale and s.encoder_dim not in (None, out_dim):
        raise InputError(f"with readout='last' the encoder has out_dim={out_dim} columns, not {s.encoder_dim}")
    return s.encoder_dim or (min(OWN_WIDTH, out_dim) if multiscale and not own_encoder else out_dim)
