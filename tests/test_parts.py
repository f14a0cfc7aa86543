"""Our parts in someone else's loop, and theirs in ours."""

import dgl
import dgl.nn
import pytest
import torch

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, parts
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._graph.dgl_sampler import DglSampler
from dglgcl._graph.operators import gcn_operator
from dglgcl_kernels import spmm
from tests.support import close, communities, dense_graph


class Sage(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = dgl.nn.SAGEConv(12, 8, "mean", 0.2), dgl.nn.SAGEConv(8, 6, "mean")

    def forward(self, blocks, x):
        h = self.first(blocks[0], x, blocks[0].edata["w"]).relu()
        return self.second(blocks[1], h, blocks[1].edata["w"])


@pytest.mark.parametrize("new", [parts.GCN, parts.GIN, lambda widths: parts.Convolutions(widths, "gat")])
def test_encoders_give_the_same_on_a_graph_and_on_either_samplers_blocks(new):
    (graph, x, _), seeds, encoder = communities(), torch.tensor([7, 3, 40]), new([12, 8, 4]).eval()
    graph = parts.normalize(graph)
    for sampler in (parts.NeighborSampler([-1, -1]), dgl.dataloading.NeighborSampler([-1, -1])):
        nodes, _, blocks = sampler.sample(graph, seeds)
        close(encoder(blocks, x[nodes]), encoder(graph, x)[seeds])


def test_our_sampler_works_in_dgls_loader_and_estimates_the_whole_layer():
    (graph, x, _), total = communities(), 0
    graph = parts.normalize(graph)
    torch.manual_seed(0)
    loader = dgl.dataloading.DataLoader(graph, torch.arange(60), parts.NeighborSampler([3]), batch_size=60)
    for _ in range(100):
        ((nodes, _, (block,)),) = loader
        total += dgl.ops.u_mul_e_sum(block, x[nodes], block.edata["w"]) / 100
    assert block.in_degrees().max() == 3 and (total - dense_graph(graph) @ x).abs().mean() < 0.03


def test_augmentations():
    graph, x = parts.normalize(communities()[0]), torch.ones(3, 10)
    thinned = dense_graph(parts.drop_edges(graph, 0.5, seed=1))
    close(thinned, 2 * dense_graph(graph) * (thinned > 0))
    assert 0.4 < thinned.count_nonzero() / graph.num_edges() < 0.6
    assert parts.mask_features(x, 0.3, seed=1).sum(0).tolist().count(0) == 3 and x.all()


@pytest.mark.parametrize("batch_size", [None, 20])
@pytest.mark.parametrize("method", [SUBLIME, FTGCL])
def test_their_encoder_trains_and_is_saved(method, batch_size, tmp_path):
    data, own = communities()[:2], Sage()
    before, model = own.first.fc_neigh.weight.clone(), method(encoder=own, out_dim=6, epochs=3, batch_size=batch_size)
    rows = model.fit(*data).embed(*data)
    assert torch.equal(own.first.fc_neigh.weight, before) and not torch.equal(
        model.encoder_.first.fc_neigh.weight, before
    )
    assert torch.equal(model.fit(*data).embed(*data), rows)
    close(model.embed(*data, nodes=[5, 2]), rows[[5, 2]])
    model.save(tmp_path / "model")
    assert torch.equal(dglgcl.load(tmp_path / "model", encoder=Sage()).embed(*data), rows)
    with pytest.raises(InputError, match="needs encoder=, a Sage"):
        dglgcl.load(tmp_path / "model")
    with pytest.raises(InputError, match="set out_dim"):
        method(encoder=own, epochs=1).fit(*data)


@pytest.mark.parametrize("method", [SUBLIME, FTGCL, SAIL, AutoGCL])
def test_their_sampler_at_full_fanout_is_ours(method):
    quiet = {SUBLIME: {"edge_drop": 0}, SAIL: {"fanouts": (-1,) * 3}}.get(method, {})
    data, settings = communities()[:2], {"epochs": 1, "batch_size": 60, "fanouts": (-1, -1), "out_dim": 8} | quiet
    theirs, ours, few = (
        method(**settings, sampler=fanout and dgl.dataloading.NeighborSampler([fanout] * 2))
        .fit(*data)
        .history_.losses[0]
        for fanout in (-1, None, 1)
    )
    assert theirs == pytest.approx(ours, rel=1e-4) and few != pytest.approx(ours, rel=1e-4)


def test_their_samplers_blocks_estimate_two_whole_layers():
    (graph, x, _), seeds = communities(), torch.tensor([4, 9])
    operator, total = gcn_operator(to_adjacency(graph)), 0
    sampler = DglSampler(dgl.dataloading.NeighborSampler([-1, 3]))
    for seed in range(300):
        around = sampler.sample(operator, seeds, [0, 0], seed, 0.1)
        outer, inner = around.blocks_of(operator)
        total += spmm(inner, spmm(outer, x[around.nodes])) / 300
    assert (total - spmm(operator, spmm(operator, x))[seeds]).abs().mean() < 0.08
    with pytest.raises(InputError, match="gives 2 blocks"):
        sampler.sample(operator, seeds, [1, 1, 1], 0)
    with pytest.raises(InputError, match="its own encoder"):
        SAIL(encoder=Sage())
