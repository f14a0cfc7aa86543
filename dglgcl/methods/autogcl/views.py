"""A generator's choice for each node, and the encoder's output on the view that those choices make."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dglgcl._inputs import Inputs
from dglgcl._utils.devices import stored_values
from dglgcl.encoders import GIN, edge_sums
from dglgcl_kernels import Neighborhood, Pattern, SparseMatrix, gather

KEEP, DROP, MASK = range(3)


@dataclass(frozen=True)
class Sample:
    """Some graphs of a collection, or the surroundings of some seeds."""

    inputs: Inputs
    around: Neighborhood

    @staticmethod
    def whole(inputs: Inputs, hops: int) -> "Sample":
        return Sample(inputs, Neighborhood.whole(inputs.graph.pattern, hops))


def action_logits(generator: GIN, inputs: Inputs) -> Tensor:
    """A row for every node. One on the rim of a sample has no row in its graph, and sees only itself."""
    graph, size = inputs.graph, len(inputs.features)
    if len(graph) < size:
        rim = torch.arange(len(graph), size, dtype=torch.int32, device=graph.device)
        indptr = torch.cat([graph.pattern.indptr, rim + (graph.pattern.num_entries - len(graph) + 1)])
        pattern = Pattern(indptr, torch.cat([graph.pattern.indices, rim]), size)
        graph = SparseMatrix(pattern, torch.cat([graph.values, torch.ones_like(rim, dtype=torch.float32)]))
    return generator([graph] * generator.hops, inputs.features, edge_sums(graph, inputs.edge_features))[-1]


def choose(logits: Tensor, noise: Tensor, members: Pattern | None) -> Tensor:
    """Straight-through Gumbel-softmax: (n, 3) one-hot rows with the softmax's gradient. No graph loses every node."""
    soft = (logits + noise).T.contiguous().softmax(0).T  # Along a row of three, softmax is ten times slower.
    actions = (logits + noise).argmax(1)
    if members is not None:
        emptied = SparseMatrix(members, (actions != DROP).float()).row_sums() == 0
        is_first = members.indices == members.indptr.index_select(0, members.rows)
        actions = actions.masked_fill(is_first & emptied.index_select(0, members.rows), KEEP)
    soft = torch.nn.functional.pad(soft, (0, 3 - soft.shape[1]))
    return torch.zeros_like(soft).scatter_(1, actions[:, None], 1.0) + (soft - soft.detach())


def encode_view(encoder: GIN, sample: Sample, choices: Tensor | None, pool_dropped: bool = False) -> Tensor:
    """The choices act through edge weights, so the structure is shared and no feature is copied.

    On one graph, a dropped node sends nothing but keeps its own state: it is never dropped as a seed.
    """
    inputs, graph, members = sample.inputs, sample.inputs.graph, sample.inputs.members
    if choices is None:
        states = encoder(sample.around.blocks(graph), inputs.features, edge_sums(graph, inputs.edge_features))
        return encoder.read_out(states, members)
    rows, sources = graph.pattern.rows, graph.pattern.indices
    keep, drop, mask = (gather(action, sources) for action in choices.T.contiguous())
    present, is_loop = choices[:, KEEP] + choices[:, MASK], rows == sources
    if members is None:
        weighted, shown = graph * torch.where(is_loop, 1, keep + mask), keep + is_loop * drop
    else:
        weighted, shown = graph * torch.where(is_loop, 1, (keep + mask) * gather(present, rows)), keep
    token = stored_values(inputs.features).sum() / max(1, inputs.features.shape[0] * inputs.features.shape[1])
    blocks = [sample.around.blocks(weighted * shown)[0], *sample.around.blocks(weighted)[1:]]
    tokens = token * (weighted * mask).row_sums()
    states = encoder(blocks, inputs.features, edge_sums(weighted, inputs.edge_features), tokens)
    return encoder.read_out(states, members, None if pool_dropped else present)
