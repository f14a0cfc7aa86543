"""A learned weight for each relation."""

import torch
from torch import Tensor, nn

from dglgcl._inputs import Inputs, TypeSchema, checked_types


class RelationWeights(nn.Module):
    """A pair's factor is the geometric mean of the weights of its two directions. One without an edge keeps 1."""

    def __init__(self, schema: TypeSchema) -> None:
        super().__init__()
        self.schema, self.logarithms = schema, nn.Parameter(torch.zeros(len(schema.relations)))

    def of_entries(self, inputs: Inputs) -> Tensor:
        """One code for each entry of the graph, for both directions. A one-way edge's relation stands for both."""
        pattern = inputs.graph.pattern
        there = checked_types(inputs.types, self.schema).of_pairs(self.schema, pattern)
        back = there.index_select(0, pattern.mirror)
        return there.where(there > 0, back) * (len(self.logarithms) + 1) + back.where(back > 0, there)

    def forward(self, codes: Tensor) -> Tensor:
        halves = nn.functional.pad(self.logarithms / 2, (1, 0))
        return (halves.index_select(0, codes // len(halves)) + halves.index_select(0, codes % len(halves))).exp()
