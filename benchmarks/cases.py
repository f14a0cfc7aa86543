"""The codes that are timed, and each method's baseline. The settings are our defaults."""

from typing import Any, NamedTuple

from .baselines.autogcl import AutoGcl, AutoGclOnGraphs
from .baselines.backends import Backend, Dgl, Pyg
from .baselines.ftgcl import Ftgcl
from .baselines.peer import Peer
from .baselines.sail import Sail
from .baselines.structural import Structural
from .baselines.sublime import Sublime

OURS, DGL, PYG, TORCH = "dglgcl", "DGL", "PyG", "torch"
BACKENDS = {DGL: Dgl(), PYG: Pyg(), TORCH: Backend()}


class Case(NamedTuple):
    peer: type[Peer]
    follows: tuple[str, ...]
    """What --set may change."""
    steady: dict[str, Any]
    """What makes the timed epochs alike."""


_SIZES = "out_dim", "encoder_dim", "hidden_dim", "proj_dim", "num_layers", "fanouts"
CASES = {
    # The global search has a row of its own, so it runs only once, before the timing.
    "sublime": Case(Sublime, (*_SIZES, "k", "edge_drop", "contrast_batch_size"), {"refresh_steps": 10**9}),
    "ftgcl": Case(Ftgcl, (*_SIZES, "k"), {}),
    # All three terms, as in the second half of a run.
    "sail": Case(Sail, ("out_dim", "encoder_dim", "fanouts", "set_size"), {"warmup": 0, "refreshes": 1}),
    "autogcl": Case(AutoGcl, (*_SIZES, "generator_dim", "contrast_batch_size"), {}),
    "structural": Case(Structural, ("out_dim", "hidden_dim", "num_layers"), {}),
}
ON_COLLECTIONS = {"autogcl": Case(AutoGclOnGraphs, ("hidden_dim", "proj_dim", "num_layers", "generator_dim"), {})}
