"""The training step of structural pre-training. Its pairs and features are drawn on the host."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from dglgcl._graph import gcn_operator, with_symmetry
from dglgcl._inputs import Inputs
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import calibrating
from dglgcl.methods.base import Network
from dglgcl.objective import Batch, Objective
from dglgcl.structure.local import min_max_scaled, structural_features
from dglgcl_kernels import Pattern, SparseMatrix, keep_mask, sent

from .corpus import MAX_CLUSTERS
from .decoders import ClusterDecoder, LinkDecoder, RankDecoder
from .encoder import StructureEncoder
from .settings import StructuralSettings

# For each graph of a batch. A small graph gives one for each node.
_POSITIVES, _NEGATIVES, _RANKED_PAIRS, _ASKING = 128, 256, 256, 128
_TIE = 1e-5
_CALIBRATION_NODES = 50_000


class StructuralNetwork(Network):
    encoder: StructureEncoder

    def __init__(self, s: StructuralSettings) -> None:
        super().__init__()
        self.encoder = StructureEncoder(s.out_dim, s.hidden_dim or s.out_dim, s.num_layers)
        self.link, self.rank, self.cluster = LinkDecoder(s.out_dim), RankDecoder(s.out_dim), ClusterDecoder(s.out_dim)


def _pairs_within(members: Pattern, count: int, draws: Draws) -> Tensor:
    """(2, m) uniform pairs of nodes from one graph each."""
    sizes = members.indptr.diff().long()
    graphs = torch.repeat_interleave(torch.where(sizes < 32, sizes, count))
    return members.indptr[graphs] + draws.integers(2**62, 2, len(graphs)) % sizes[graphs]


def _mean(losses: Tensor) -> Tensor:
    return losses.sum() / max(1, losses.numel())


class StructuralObjective(Objective):
    settings: StructuralSettings

    def __init__(self, network: StructuralNetwork, corpus: Inputs, s: StructuralSettings, counts_graphs: bool) -> None:
        super().__init__()
        self.network, self.corpus, self.settings, self.counts_graphs = network, corpus, s, counts_graphs
        self.device = network.encoder.scales.device

    def _sent(self, tensor: Tensor) -> Tensor:
        return sent(tensor, self.device)

    def features_of(self, graph: SparseMatrix, members: Pattern | None) -> Tensor:
        s = self.settings
        return min_max_scaled(structural_features(graph.pattern, s.influence_hops), members, s.log_features)

    def states(self, graph: SparseMatrix, members: Pattern | None) -> list[Tensor]:
        operator = gcn_operator(graph, self.settings.self_weight)
        return self.network.encoder(operator.to(self.device), self._sent(self.features_of(graph, members)))

    def link_loss(self, f: Tensor, graph: Pattern, members: Pattern, deleted: Tensor, draws: Draws) -> Tensor:
        """Deleted edges against pairs that the intact graph does not join."""
        gone = deleted.nonzero()[:, 0]
        gone = gone[draws.subset(len(gone), _POSITIVES * members.num_rows)]
        others, size = _pairs_within(members, _NEGATIVES, draws), graph.num_rows
        keys, asked = graph.rows.long() * size + graph.indices, others[0] * size + others[1]
        joined = torch.searchsorted(keys, asked) != torch.searchsorted(keys, asked, right=True)
        positives = torch.stack([graph.rows[gone], graph.indices[gone]]).long()
        pairs = self._sent(torch.cat([positives, others[:, ~joined & (others[0] != others[1])]], 1))
        is_edge = (torch.arange(pairs.shape[1], device=self.device) < len(gone)).float()
        return _mean(binary_cross_entropy_with_logits(self.network.link.logits(f, pairs), is_edge, reduction="none"))

    def rank_loss(self, f: Tensor, centralities: Tensor, members: Pattern, draws: Draws) -> Tensor:
        pairs = _pairs_within(members, _RANKED_PAIRS, draws)
        first, second = centralities[pairs]
        is_clear = (first - second).abs() > _TIE * torch.maximum(first, second)
        wanted, weights = self._sent(torch.stack([first > second, is_clear]).float())
        scores = self.network.rank(f).index_select(0, self._sent(pairs.flatten())).view(2, *first.shape)
        total = binary_cross_entropy_with_logits(scores[0] - scores[1], wanted, weights, reduction="sum")
        return total / max(1, int(is_clear.sum()))

    def cluster_loss(self, f: Tensor, clusters: Tensor, members: Pattern, draws: Draws) -> Tensor:
        """A random half sums the clusters up and the others choose, so that no node sees itself in its answer."""
        firsts, count = members.rows.long() * MAX_CLUSTERS, members.num_rows * MAX_CLUSTERS
        half, own = keep_mask(len(clusters), 0.5, draws.seed()), firsts + clusters
        nodes = (half & (clusters >= 0)).nonzero()[:, 0]
        support = Pattern.from_pairs(own[nodes], nodes, (count, len(clusters)))[0]
        asking = (~half & (clusters >= 0) & (support.indptr.diff()[own] > 0)).nonzero()[:, 0]
        asking = asking[draws.subset(len(asking), _ASKING * members.num_rows)]
        choices = firsts[asking, None] + torch.arange(MAX_CLUSTERS)
        logits = self.network.cluster.logits(f, support.moved(self._sent), self._sent(asking), self._sent(choices))
        return _mean(cross_entropy(logits, self._sent(clusters[asking]), reduction="none"))

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        s = self.settings
        ids = batch.on_host if self.counts_graphs else torch.tensor([batch.number % len(self.corpus)])
        part = self.corpus.take_graphs(ids)
        graph, members, clusters = part.graph.pattern, part.members, part.clusters
        assert members is not None and clusters is not None
        kept = keep_mask(graph.num_entries, s.edge_drop, draws.seed())
        kept = torch.where(graph.rows < graph.indices, kept, kept[graph.mirror])
        # The features come from what is left: those of the intact graph would give the deleted edges away.
        states = self.states(with_symmetry(part.graph.select(kept)), members)
        for_link, for_rank, for_cluster = self.network.encoder.for_tasks(states)
        tasks = [
            ("link", s.link_weight, lambda: self.link_loss(for_link, graph, members, ~kept, draws)),
            ("rank", s.rank_weight, lambda: self.rank_loss(for_rank, part.features.to_dense(), members, draws)),
            ("cluster", s.cluster_weight, lambda: self.cluster_loss(for_cluster, clusters, members, draws)),
        ]
        return self.total(**{name: weight * loss() for name, weight, loss in tasks if weight})

    def finish(self) -> None:
        count = max(1, _CALIBRATION_NODES * len(self.corpus) // len(self.corpus.graph))
        part = self.corpus.take_graphs(Draws(self.settings.seed, "calibration").subset(len(self.corpus), count))
        with calibrating(self.network):
            self.states(part.graph, part.members)
