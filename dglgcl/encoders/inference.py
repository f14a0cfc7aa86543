"""What `embed` needs of an encoder: its output a layer at a time, and some rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dglgcl._inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import PLAIN, Runtime
from dglgcl_kernels import Matrix, Sampler, SparseMatrix, take_rows

_ROWS_AT_ONCE = 16_384
_GATHERED_UP_TO = 2**22  # Entries, at the mean degree. Hubs make it several times as many.


class Encoder(nn.Module, ABC):
    hops: int

    @abstractmethod
    def infer(self, blocks: Sequence[SparseMatrix], x: Matrix, runtime: Runtime = PLAIN) -> Tensor:
        """The output, from a block for each hop."""

    def start_in(self, axes: Tensor | None) -> None:
        """Before training, come close to plain propagation of the features along these axes, or of all of them."""

    def on_each(self, graphs: Sequence[Sequence[SparseMatrix]], x: Matrix, draws: Draws | None = None) -> list[Tensor]:
        """The output on each of several lists of blocks over the same rows of x."""
        return [self(blocks, x, draws) for blocks in graphs]

    def stages(self) -> list[nn.Module]:
        """From the input on. Fine-tuning may freeze the first few."""
        return list(self.children()) or [self]

    def start_new_task(self) -> None:
        """Forget what served only the tasks of pre-training."""


class AdaptableEncoder(Encoder):
    """One that embeds collections too. It takes what its method's `prepare` gives."""

    @abstractmethod
    def rows(self, inputs: Inputs) -> Tensor:
        """A row for each node or, in a collection, for each graph."""


def reach_too_far(count: int, operator: SparseMatrix, hops: int) -> bool:
    """Whether so many nodes are better taken from a pass over the graph, which goes in blocks."""
    return count * min(2**16, operator.num_entries / len(operator)) ** min(hops, 32) > _GATHERED_UP_TO


def embed_nodes(encoder: Encoder, prepared: Inputs, ids: Tensor | None) -> Tensor:
    operator, runtime = prepared.graph, prepared.runtime
    if ids is None or reach_too_far(len(ids), operator, encoder.hops):
        vectors = encoder.infer([operator] * encoder.hops, runtime.stored(prepared.features), runtime)
        return vectors if ids is None else vectors[ids]
    seeds, rows = ids.unique(return_inverse=True)
    around = Sampler(len(operator), operator.device).sample(operator, seeds, [-1] * encoder.hops, 0)
    return encoder.infer(around.blocks_of(operator), take_rows(prepared.features, around.nodes), runtime)[rows]


def embed_graphs(encoder: Encoder, prepared: Inputs, ids: Tensor | None) -> Tensor:
    assert isinstance(encoder, AdaptableEncoder)
    ids = torch.arange(len(prepared), device=prepared.graph.device) if ids is None else ids
    batches = ids.split(max(1, _ROWS_AT_ONCE * len(prepared) // len(prepared.graph)))
    return torch.cat([*prepared.runtime.map(lambda ids: encoder.rows(prepared.take_graphs(ids)), batches, "Encoding")])
