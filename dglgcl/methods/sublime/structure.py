"""The learned graph during training: a symmetric table of pairs, of which a step scores those that it uses."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from dglgcl._graph import SparseState, mean_one, normalized
from dglgcl._utils.budget import release_pages
from dglgcl._utils.randomness import Draws
from dglgcl._utils.runtime import Runtime
from dglgcl_kernels import Matrix, Neighborhood, Sampler, SparseMatrix, gather

from .settings import Resolved


class Structure(nn.Module, ABC):
    """`table` caches each pair's last weight before normalisation and, for sampled steps, each node's degree."""

    def __init__(
        self, features: Matrix, given: SparseMatrix | None, settings: Resolved, sampler: Sampler, runtime: Runtime
    ) -> None:
        super().__init__()
        self.features, self.settings, self.sampler, self.runtime = features, settings, sampler, runtime
        self.kept = mean_one(given) if given is not None and settings.keep_given else None
        self.table = SparseState(SparseMatrix.identity(len(features), features.device))

    @abstractmethod
    def weights(self, pairs: Neighborhood, x: Matrix, draws: Draws) -> Tensor:
        """The non-negative, symmetric weights of these entries of the table, with gradient. `x` is for their nodes."""

    @abstractmethod
    def final_graph(self) -> SparseMatrix:
        """The learned graph from a global pass. It leaves the training state as it is."""

    def choose_pairs(self, step: int, order: Tensor, draws: Draws) -> None:
        """Rebuild the table for an epoch that starts at `step` and visits the nodes in `order`."""

    def all_weights(self, draws: Draws) -> Tensor:
        """Without gradient."""
        return self.weights(Neighborhood(self.table.pattern), self.features, draws)

    def cache_weights(self, draws: Draws) -> None:
        cached = self.table.matrix.with_values(self.all_weights(draws))
        self.table.tensors.update(values=cached.values, degrees=cached.row_sums())

    def sample(self, seeds: Tensor | None, draws: Draws) -> Neighborhood:
        s = self.settings
        return self.sampler.sample(self.table.matrix, seeds, s.fanouts, draws.seed(), s.edge_drop)

    def view(self, around: Neighborhood, x: Matrix, draws: Draws) -> SparseMatrix:
        """The normalised learned graph on a sample with features `x`, with gradient. The scores go to the cache."""
        cache, weights = self.table.tensors, self.weights(around, x, draws)
        if around.nodes is None or around.entries is None:
            cache["values"] = weights.detach()
            return normalized(around.estimate(weights))
        # Of a degree, only the terms in the blocks are fresh and carry gradient.
        changes = around.without_padding(weights - around.of_entries(cache["values"]))
        change = nn.functional.pad(changes.row_sums(), (0, len(around.nodes) - len(changes)))
        degrees = (gather(cache["degrees"], around.nodes) + change).clamp(min=0)
        if self.runtime.ranks.count == 1:
            cache["values"].index_add_(0, around.entries, changes.values.detach())
            cache["degrees"].index_add_(0, around.nodes[: len(changes)], change.detach()[: len(changes)])
        else:
            changed = changes.values != 0
            self._cache_on_all_ranks(around.entries[changed], changes.values.detach()[changed])
        return normalized(around.estimate(weights), degrees)

    def _cache_on_all_ranks(self, entries: Tensor, changes: Tensor) -> None:
        """The anchor comes from the cache, so the ranks must agree on it. A pair that several scored moves once."""
        entries, order = self.runtime.ranks.joined(entries).sort(stable=True)
        first = entries.diff(prepend=entries[:1] - 1) > 0
        entries, changes = entries[first], self.runtime.ranks.joined(changes)[order[first]]
        self.table.tensors["values"].index_add_(0, entries, changes)
        self.table.tensors["degrees"].index_add_(0, self.table.pattern.rows_of(entries), changes)

    def cached_graph(self) -> SparseMatrix:
        """The learned graph as the steps last saw it. The two directions of a pair may date from different steps."""
        cached = self.table.matrix
        release_pages()
        return normalized(cached.with_values(cached.transpose().values.add_(cached.values).div_(2)))
