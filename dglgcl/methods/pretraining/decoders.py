"""The heads of the three tasks."""

import torch
from torch import Tensor, nn

from dglgcl._graph import mean_operator
from dglgcl.encoders import Dense, Relu, new_weight
from dglgcl.structure.centrality import CENTRALITIES
from dglgcl_kernels import Pattern, SparseMatrix, pair_scores, spmm

_SLICES = 4
_RANK_WIDTH = 32


class TensorNetwork(nn.Module):
    """u^T tanh([a^T W_s b for each slice s] + V [a; b] + bias)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bilinear = nn.Parameter(new_weight(width, _SLICES * width) / width**0.5)
        self.of_a, self.of_b = Dense.random(width, _SLICES), nn.Parameter(new_weight(width, _SLICES))
        self.out = nn.Parameter(new_weight(_SLICES, 1)[:, 0].clone())

    def forward(self, a: Tensor, b: Tensor, partners: Tensor) -> Tensor:
        """The score of a[i] with b[partners[i, j]], in the shape of `partners`."""
        slices = (partners[:, :, None] * _SLICES + torch.arange(_SLICES, device=a.device)).flatten(1)
        products = pair_scores(
            Pattern.from_table(slices, len(b) * _SLICES), a, (b @ self.bilinear).view(-1, a.shape[1])
        )
        of_partners = (b @ self.of_b).index_select(0, partners.flatten())
        inner = (products.view(-1, _SLICES) + of_partners).view(*partners.shape, _SLICES) + self.of_a(a)[:, None]
        return inner.tanh() @ self.out


class LinkDecoder(TensorNetwork):
    def logits(self, f: Tensor, pairs: Tensor) -> Tensor:
        """The mean over both orders of each of the (2, m) pairs."""
        ends, count = f.index_select(0, pairs.flatten()), pairs.shape[1]
        return self(ends, ends, torch.arange(2 * count, device=f.device).roll(count)[:, None]).view(2, count).mean(0)


class RankDecoder(nn.Module):
    """A two-layer MLP for each centrality, side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Dense.random(width, len(CENTRALITIES) * _RANK_WIDTH)
        self.second = nn.Parameter(new_weight(len(CENTRALITIES), _RANK_WIDTH))

    def forward(self, f: Tensor) -> Tensor:
        return (self.first(f, Relu()).view(-1, *self.second.shape) * self.second).sum(2)


class ClusterDecoder(TensorNetwork):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.keys, self.query = Dense.random(width, _RANK_WIDTH), nn.Parameter(new_weight(_RANK_WIDTH, 1)[:, 0].clone())

    def logits(self, f: Tensor, support: Pattern, asking: Tensor, choices: Tensor) -> Tensor:
        """For each asking node, over its row of clusters. `support` lists the nodes that sum each cluster up."""
        rows = f.index_select(0, support.indices)
        local = Pattern(support.indptr, torch.arange(len(rows), dtype=torch.int32, device=f.device), len(rows))
        weights = (self.keys(rows).tanh() @ self.query).clamp(-30, 30).exp()
        summaries = spmm(mean_operator(SparseMatrix(local, weights)), rows)
        is_empty = support.indptr.diff()[choices] == 0
        return self(f.index_select(0, asking), summaries, choices).masked_fill(is_empty, -torch.inf)
