"""SUBLIME refinement as one would write it with dgl.ops, dgl.nn and NeighborSampler: the baseline for speed.

It is the algorithm that dglgcl runs with neighbors="batch" and tau=1, at the same sizes:
a batch-local top-k for each epoch, the given edges kept, and only the pairs in use scored with gradient.
"""

from itertools import pairwise
from typing import Any

import dgl
import dgl.nn
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglgcl.methods.sublime.objective import SublimeObjective

from .peers import Peer, rescaling, weighted_graph


class _Attentive(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return (x * self.first).relu_() * self.second


def _mlp(width: int) -> nn.Module:
    first, second = nn.Linear(width, width), nn.Linear(width, width)
    for layer in (first, second):
        nn.init.eye_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


class PlainSublime(Peer):
    def __init__(self, ours: SublimeObjective) -> None:
        self.s = s = ours.settings
        super().__init__(ours.features.to_dense(), s.batch_size)
        width = self.features.shape[1]
        self.learner = _mlp(width) if s.learner == "mlp" else _Attentive(width)
        # GraphConv aggregates on the narrower side. It adds its bias after aggregating, which is a little less work.
        widths = pairwise([width, s.hidden_dim, s.encoder_dim])
        self.layers = nn.ModuleList(dgl.nn.GraphConv(a, b, norm="none", allow_zero_in_degree=True) for a, b in widths)
        first, second = nn.Linear(s.encoder_dim, s.proj_dim), nn.Linear(s.proj_dim, s.proj_dim)
        self.head = nn.Sequential(first, nn.ReLU(inplace=True), second)
        for layer in (first, second):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.anchor = weighted_graph(ours.anchor.graph)
        self.optimizer = torch.optim.Adam(self.parameters(), s.lr, fused=True)

    def vectors(self, x: Tensor) -> Tensor:
        return F.normalize(self.learner(x), dim=1)

    @torch.no_grad()
    def pair_table(self, vectors: Tensor, order: Tensor) -> dgl.DGLGraph:
        s, size = self.s, len(order)
        ids, scores = torch.empty(size, s.k, dtype=torch.int64), torch.empty(size, s.k)
        for block in order.tensor_split(-(-size // s.search_batch_size)):
            rows = vectors[block]
            best = (rows @ rows.T).fill_diagonal_(-torch.inf).topk(s.k, sorted=False)
            ids[block], scores[block] = block[best.indices], best.values
        nodes, chosen = torch.arange(size), ids.view(-1)
        choosing, (sources, targets) = nodes.repeat_interleave(s.k), self.anchor.edges()
        some = torch.randint(len(sources), (16_384,))
        given_mean = torch.linalg.vecdot(vectors[sources[some]], vectors[targets[some]]).relu().mean()
        ends = torch.cat([nodes, sources, chosen, choosing]), torch.cat([nodes, targets, choosing, chosen])
        table = dgl.graph(ends, num_nodes=size)  # Repeated pairs add up in every product, so they are not merged.
        counts = torch.tensor([size, len(sources), 2 * len(chosen)])
        slopes = [0, s.reweighting / given_mean, s.feature_weight / scores.relu().mean() / 2]
        table.edata["base"] = torch.tensor([1, 1 - s.reweighting, 0]).repeat_interleave(counts)
        table.edata["slope"] = torch.tensor(slopes).repeat_interleave(counts)
        return table

    def project(self, blocks: list[dgl.DGLGraph], weights: list[Tensor], x: Tensor, mask_rate: float) -> Tensor:
        mask = torch.ones(x.shape[1])
        mask[torch.randperm(len(mask))[: int(mask_rate * len(mask))]] = 0
        h = self.layers[0](blocks[0], x * mask, edge_weight=F.dropout(weights[0], self.s.edge_drop))
        h = F.dropout(h.relu_(), self.s.dropout)
        return self.head(self.layers[1](blocks[1], h, edge_weight=F.dropout(weights[1], self.s.edge_drop)))

    def embed(self, graph: dgl.DGLGraph, x: Tensor) -> Tensor:
        return self.layers[1](
            graph, self.layers[0](graph, x, edge_weight=graph.edata["w"]).relu_(), edge_weight=graph.edata["w"]
        )

    def full_graph_loss(self, order: Tensor) -> Tensor:
        vectors = self.vectors(self.features)
        table = self.pair_table(vectors, order)
        learned = _normalize(table, _pair_weights(table, vectors, vectors))
        a = self.project([self.anchor] * 2, [self.anchor.edata["w"]] * 2, self.features, self.s.anchor_mask)
        b = self.project([table] * 2, [learned] * 2, self.features, self.s.learner_mask)
        return plain_contrast(a[order], b[order], self.s)

    def sampled_loss(self, seeds: Tensor) -> Tensor:
        table = self.table
        sampler = dgl.dataloading.NeighborSampler(list(self.s.fanouts[::-1]))
        nodes, _, blocks = sampler.sample(self.anchor, seeds)
        weights = [block.edata["w"] * rescaling(self.anchor, block) for block in blocks]
        a = self.project(blocks, weights, self.features[nodes], self.s.anchor_mask)
        nodes, _, blocks = sampler.sample(table, seeds)
        x, weights = self.features[nodes], []
        vectors = self.vectors(x)
        for block in blocks:
            sources, targets = block.num_src_nodes(), block.num_dst_nodes()
            fresh = _pair_weights(block, vectors[:sources], vectors[:targets])
            change = dgl.ops.copy_e_sum(block, fresh - block.edata["cached"])
            scales = (block.srcdata["degree"] + F.pad(change, (0, sources - targets))).rsqrt()
            normalized = dgl.ops.e_mul_v(block, dgl.ops.e_mul_u(block, fresh, scales), scales[:targets])
            weights.append(normalized * rescaling(table, block))
        return plain_contrast(a, self.project(blocks, weights, x, self.s.learner_mask), self.s)

    def before_epoch(self, order: Tensor) -> None:
        if self.batch_size:
            vectors = self.vectors(self.features)
            self.table = self.pair_table(vectors, order)
            self.table.edata["cached"] = _pair_weights(self.table, vectors, vectors)
            self.table.ndata["degree"] = dgl.ops.copy_e_sum(self.table, self.table.edata["cached"])


def plain_contrast(a: Tensor, b: Tensor, s: Any) -> Tensor:
    a, b, losses = F.normalize(a, dim=1) / s.temperature, F.normalize(b, dim=1), []
    blocks = -(-len(a) // (s.contrast_batch_size or len(a)))
    for left, right in zip(a.tensor_split(blocks), b.tensor_split(blocks), strict=True):
        positive = torch.linalg.vecdot(left, right)
        exponentials, own = (left @ right.T).exp_(), positive.exp()
        logs = (exponentials.sum(1) - own).log() + (exponentials.sum(0) - own).log()
        losses.append((logs / 2 - positive).sum())
    return torch.stack(losses).sum() / len(a)


def _pair_weights(graph: dgl.DGLGraph, sources: Tensor, targets: Tensor) -> Tensor:
    return graph.edata["base"] + graph.edata["slope"] * dgl.ops.u_dot_v(graph, sources, targets).squeeze(1).relu()


def _normalize(graph: dgl.DGLGraph, weights: Tensor) -> Tensor:
    scales = (dgl.ops.copy_e_sum(graph, weights) + 1e-10).rsqrt()
    return weights * dgl.ops.u_mul_v(graph, scales, scales)
