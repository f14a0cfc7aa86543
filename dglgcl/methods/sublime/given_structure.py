"""The structure when no score can move a weight: the given graph, with no search and no learner to pay for."""

from torch import Tensor

from dglgcl._graph import normalized
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl_kernels import Matrix, Neighborhood, Sampler, SparseMatrix

from .settings import Resolved
from .structure import Structure


class GivenStructure(Structure):
    def __init__(
        self, features: Matrix, given: SparseMatrix, settings: Resolved, sampler: Sampler, runtime: Runtime
    ) -> None:
        super().__init__(features, given, settings, sampler, runtime)
        assert self.kept is not None
        self.table.set(self.table.matrix + self.kept)

    def weights(self, pairs: Neighborhood, x: Matrix, draws: Draws) -> Tensor:
        return pairs.of_entries(self.table.matrix.values)

    def final_graph(self) -> SparseMatrix:
        return normalized(self.table.matrix)
