"""A sampled SUBLIME step written with PyTorch Geometric's layers: the peer for speed on a GPU.

It takes an objective of ours with the attentive learner, and uses that one's weights, table and samples.
"""

import copy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import scatter

from dglgcl._utils.randomness import Draws
from dglgcl.augment import mask_features
from dglgcl.methods.sublime.objective import SublimeObjective
from dglgcl_kernels import Neighborhood

from .baselines.peer import contrast


class Sample(NamedTuple):
    """A `Neighborhood` without its padding, which would be wasted work here."""

    nodes: Tensor
    edge_index: Tensor
    entries: Tensor
    scales: Tensor
    reached: list[int]
    ends: list[int]

    @staticmethod
    def of(around: Neighborhood) -> "Sample":
        assert around.nodes is not None and around.entries is not None and around.scales is not None
        real = around.scales > 0
        edge_index = torch.stack([around.pattern.indices, around.pattern.rows]).long()[:, real]
        used = torch.arange(len(around.nodes), device=real.device) < around.reached[0]
        used[edge_index[0]] = True
        return Sample(
            around.nodes[used].long(),
            (used.cumsum(0) - 1)[edge_index],
            around.entries[real].long(),
            around.scales[real],
            [int(used[:count].sum()) for count in around.reached],
            [int(real[:count].sum()) for count in around.ends],
        )


class PygSublime:
    def __init__(self, objective: SublimeObjective) -> None:
        self.objective, self.s, self.conv = objective, objective.settings, SimpleConv(aggr="sum")
        own = objective.named_parameters()
        self.p = {"_".join(name.split(".")[-2:]): copy.deepcopy(p) for name, p in own}
        self.optimizer = torch.optim.Adam(self.p.values(), self.s.lr, fused=True)

    def samples(self, seeds: Tensor, draws: Draws) -> tuple[Sample, Sample]:
        structure, anchor = self.objective.structure, self.objective.anchor.graph
        near = structure.sampler.sample(anchor, seeds, self.s.fanouts, draws.seed(), self.s.edge_drop)
        mask_features(self.objective.features, seeds, self.s.anchor_mask, draws)  # Our step draws this next.
        return Sample.of(near), Sample.of(structure.sample(seeds, draws))

    def _affine(self, name: str, x: Tensor) -> Tensor:
        return torch.addmm(self.p[f"{name}_bias"], x, self.p[f"{name}_weight"])

    def _project(self, sample: Sample, weights: Tensor, x: Tensor, mask_rate: float) -> Tensor:
        """Each layer aggregates first, and adds its bias afterwards, which is a little less work than ours."""
        h = x * (torch.rand(x.shape[1], device=x.device) >= mask_rate)
        for depth, hop in enumerate(reversed(range(len(sample.ends)))):
            h = F.dropout(h.relu(), self.s.dropout) if depth else h
            targets, end = sample.reached[hop], sample.ends[hop]
            h = self._affine(f"layer{depth}", self.conv((h, h[:targets]), sample.edge_index[:, :end], weights[:end]))
        return self._affine("second", self._affine("first", h).relu())

    def step(self, near: Sample, around: Sample) -> Tensor:
        s, objective = self.s, self.objective
        features, table = objective.features, objective.structure.table.tensors
        assert isinstance(features, Tensor)
        anchor_weights = objective.anchor.graph.values[near.entries] * near.scales
        a = self._project(near, anchor_weights, features[near.nodes], s.anchor_mask)
        x, (sources, targets) = features[around.nodes], around.edge_index
        gated = getattr(x * (s.tanh_scale * self.p["learner_first"]), s.activation)() * self.p["learner_second"]
        vectors = F.normalize(gated, dim=1)
        scores = torch.linalg.vecdot(vectors.index_select(0, sources), vectors.index_select(0, targets)).relu()
        fresh = table["base"][around.entries] + table["slope"][around.entries] * scores
        change = scatter(fresh - table["values"][around.entries], targets, dim_size=len(x))
        scales = (table["degrees"][around.nodes] + change).rsqrt()
        learned = fresh * around.scales * scales.index_select(0, sources) * scales.index_select(0, targets)
        loss = contrast(a, self._project(around, learned, x, s.learner_mask), s)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()
