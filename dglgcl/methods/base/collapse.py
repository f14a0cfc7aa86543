"""Refusing embeddings that cannot tell one row from another."""

from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._utils.errors import InputError
from dglgcl_kernels import unit_rows

_LEAST_SPREAD = 1e-6  # The variance of unit rows: their mean cosine may be up to one less this.


def check_not_collapsed(rows: Tensor, inputs: Inputs) -> None:
    directions = unit_rows(rows) if rows.shape[1] > 1 else rows / rows.abs().max().clamp(min=1e-30)
    if directions.var(0, correction=0).sum() > _LEAST_SPREAD:
        return
    kind = "graph" if inputs.members else "node"
    if inputs.structural:
        advice = f"the {kind}s may all have the same structure, or lr is too high"
    else:
        advice = "check that the features differ, leave scaling at its default, or lower lr"
    raise InputError(f"the embeddings collapsed: every {kind} got the same direction; {advice}")
