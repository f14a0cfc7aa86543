"""The GPU bodies, forward and backward, against float64 formulas and the CPU bodies."""

from unittest.mock import patch

import pytest
import torch

from dglgcl_kernels import (
    Pattern,
    Sampler,
    TopK,
    attention,
    batch_norm_,
    contrastive_loss,
    count_blocks,
    elu_,
    gate_columns,
    group_equal_rows,
    keep_mask,
    prelu,
    relu_dropout_,
    sample_non_neighbors,
    sddmm,
    spmm,
    spread_neighbors,
    take_columns,
    topk,
    unit_rows,
)
from tests.support import (
    close,
    dense_attention,
    dense_loss,
    dense_norm,
    leaves,
    randn,
    random_mask,
    same_values_and_gradients,
    sparse,
)

BIG_SEED = 2**62 + 12345


def with_hubs(rows, columns, seed=0):
    """Rows that are empty, short, or longer than one program's piece, at every alignment."""
    chances = torch.tensor([0, 0.02, 1, 0.5, 0.01, 0.9, 0])[torch.arange(rows) % 7]
    return random_mask(rows, columns, chances[:, None], seed)


@pytest.mark.parametrize(
    ("rows", "columns", "width"), [(9, 300, 3), (15, 20, 77), (4, 128, 130), (1, 1, 1), (1, 7, 16)]
)
def test_spmm(device, rows, columns, width):
    mask = with_hubs(rows, columns) | (columns == 1)
    ours, precise = leaves(randn(rows, columns), randn(columns, width, seed=1))
    actual = spmm(sparse(ours[0], mask).to(device), ours[1].to(device)).cpu()
    same_values_and_gradients(actual, ours, (precise[0] * mask) @ precise[1], precise)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("width", "sparse_vectors"), [(5, False), (130, False), (90, True)])
def test_sddmm(device, width, sparse_vectors, symmetric):
    rows = 14 if symmetric else 9
    mask, stored = with_hubs(rows, 14), with_hubs(14, width, 1) | (not sparse_vectors)
    mask = mask | mask.T if symmetric else mask
    pairs = sparse(mask.float()).to(device).pattern
    (ours,), (precise,) = leaves(randn(14, width))
    vectors = (sparse(ours, stored) if sparse_vectors else ours).to(device)
    actual, kept = sddmm(pairs.as_symmetric() if symmetric else pairs, vectors).cpu(), precise * stored
    same_values_and_gradients(actual, [ours], (kept[:rows] @ kept.T)[mask], [precise])


def test_attention(device):
    stored = with_hubs(9, 150)
    priors = randn(9, 150).exp() * random_mask(9, 150, 0.8, 1) * stored
    priors[4] = 0
    ours, precise = leaves(30 * randn(9, seed=2), 3 * randn(150, seed=3))
    actual = attention(sparse(priors, stored).to(device), *(scores.to(device) for scores in ours)).to_dense().cpu()
    same_values_and_gradients(actual, ours, dense_attention(priors.double(), *precise), precise)


@pytest.mark.parametrize("width", [5, 130])
def test_rectifiers(device, width):
    ours, precise = leaves(randn(37, width), randn(width, seed=1), randn(width, seed=2))
    (x, bias, slopes), functional = (t.to(device) for t in ours), torch.nn.functional
    expected = functional.prelu(precise[0] + precise[1], precise[2]) + functional.elu(precise[0] + precise[1])
    same_values_and_gradients((prelu(x, slopes, bias) + elu_(x + 0, bias)).cpu(), ours, expected, precise)


@pytest.mark.parametrize("relu", [False, True])
def test_batch_norm(device, relu):
    ours, precise = leaves(randn(37, 9), *randn(3, 9, seed=1))
    (x, *vectors), v = (t.to(device) for t in ours), precise[0] + precise[1]
    actual = batch_norm_(x + 0, *vectors, torch.empty(2, 9, device=device), relu).cpu()
    same_values_and_gradients(actual, ours, dense_norm(v.relu() if relu else v, *precise[2:]), precise)


def test_strangers_are_the_cpus(device):
    graph, starts = sparse(with_hubs(40, 40).float()), torch.tensor([0, 0, 50, 150, 153], dtype=torch.int32)
    ours, theirs = (
        sample_non_neighbors(
            graph.to(site).pattern, *(t.to(site) for t in (torch.tensor([9, 2, 3, 0]), starts)), 153, pool, BIG_SEED
        )
        for site in (device, "cpu")
        for pool in [torch.arange(5, 40).to(site)]
    )
    assert all(torch.equal(a.cpu(), b) for a, b in zip(ours, theirs, strict=True)) and 0 < theirs[1].sum() < 153


@pytest.mark.parametrize("density", [0, 0.3])
def test_rearrangements_are_the_cpus(device, density):
    a, b = (sparse(randn(17, 11, seed=i) * random_mask(17, 11, density, i + 2) * with_hubs(17, 11)) for i in range(2))

    def results(a, b, some):
        return a.transpose(), a + b, a.select(a.values > 0), a.take_rows(some), a.row_range(3, 9)

    some = torch.tensor([16, 2, 0, 2])
    for ours, theirs in zip(results(a.to(device), b.to(device), some.to(device)), results(a, b, some), strict=True):
        assert all(torch.equal(x.cpu(), y) for x, y in zip(ours.pattern.arrays, theirs.pattern.arrays, strict=True))
        close(ours.values.cpu(), theirs.values)
        close(ours.row_sums().cpu(), theirs.row_sums())


@pytest.mark.parametrize(("rows", "width", "rate", "seed"), [(1, 1, 0, 0), (150, 9, 0.3, 1), (19, 130, 0.9, BIG_SEED)])
def test_relu_dropout_has_the_cpus_mask(device, rows, width, rate, seed):
    ours, precise = leaves(randn(rows, width), randn(width, seed=1), randn(rows, seed=2))
    x, bias, scales = (tensor.to(device) for tensor in ours)
    mask = relu_dropout_(torch.ones(rows, width), rate, seed) > 0
    expected = (precise[0] + precise[2].outer(precise[1])).relu() * mask / (1 - rate)
    same_values_and_gradients(relu_dropout_(x, rate, seed, bias, scales).cpu(), ours, expected, precise)
    assert torch.equal(keep_mask(3000, rate, seed, device).cpu(), keep_mask(3000, rate, seed))


@pytest.mark.parametrize(("rows", "width", "scale"), [(140, 3, 1), (19, 130, 1), (3, 20, 1e-22), (3, 20, 1e19)])
def test_unit_rows(device, rows, width, scale):
    (ours,), (precise,) = leaves(randn(rows, width))
    actual = unit_rows((ours * scale).to(device)).cpu()
    same_values_and_gradients(actual, [ours], precise / precise.norm(dim=1, keepdim=True), [precise])
    assert not unit_rows(torch.zeros(2, width).to(device)).any()


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(("rows", "width", "scale"), [(140, 3, 9), (19, 130, 0.1)])
def test_gate_columns(device, rows, width, scale, activation):
    x, (ours, precise) = scale * randn(rows, width), leaves(randn(width, seed=1), randn(width, seed=2))
    actual = gate_columns(x.to(device), *(weights.to(device) for weights in ours), activation).cpu()
    same_values_and_gradients(actual, ours, getattr(x * precise[0], activation)() * precise[1], precise)


def test_take_columns(device):
    x, rows, columns = randn(9, 70), torch.tensor([8, 0, 0]), torch.tensor([69, 2])
    close(take_columns(*(tensor.to(device) for tensor in (x, rows, columns))).cpu(), x[rows][:, columns])


def test_the_loss_keeps_float32_when_asked(device):
    a, b = randn(40, 16), randn(40, 16, seed=1)
    losses = [contrastive_loss(a.to(device), b.to(device), bfloat16=switch).cpu() for switch in (False, True)]
    close(losses[0], dense_loss(a.double(), b.double(), 0.2), 1e-5)
    assert losses[0] != losses[1]


@pytest.mark.parametrize(("temperature", "tolerance"), [(0.05, 1e-4), (0.2, 1e-2)], ids=["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("size", "width", "block_size", "symmetric", "positive"),
    [(2, 5, None, True, False), (150, 9, None, False, True), (131, 70, 66, True, False), (23, 16, 5, True, True)],
)
def test_contrastive_loss(device, size, width, block_size, symmetric, positive, temperature, tolerance):
    ours, precise = leaves(randn(size, width), randn(size, width, seed=1))
    options = {"block_size": block_size, "symmetric": symmetric, "positive_in_denominator": positive}
    actual = contrastive_loss(*(view.to(device) for view in ours), temperature, **options).cpu()
    blocks = zip(*(view.tensor_split(count_blocks(size, block_size)) for view in precise), strict=True)
    expected = sum(len(a) * dense_loss(a, b, temperature, symmetric, positive) for a, b in blocks) / size
    close(actual, expected, tolerance)
    for gradient, truth in zip(torch.autograd.grad(actual, ours), torch.autograd.grad(expected, precise), strict=True):
        assert (gradient - truth).norm() < tolerance * truth.norm()


@pytest.mark.parametrize("biased", [False, True])
@pytest.mark.parametrize(("size", "k", "as_sparse"), [(2, 1, False), (70, 17, False), (90, 70, False), (30, 4, True)])
def test_top_k(device, size, k, as_sparse, biased):
    x, bias = randn(size, 40) * random_mask(size, 40, 0.3, 0), randn(size, seed=1) * biased
    best, everyone = TopK.empty(size, k, device), torch.arange(size, device=device)
    vectors = (sparse(x) if as_sparse else x).to(device)
    with patch.multiple(topk, _TILE_KEYS=10, _TILE_ELEMENTS=150):
        for keys in (everyone[: size // 2], everyone):  # Keys offered twice are taken once.
            best.search(vectors, everyone, keys, bias=bias.to(device) if biased else None, seed=BIG_SEED)
    scores, ids = (x.double() @ x.double().T + bias).fill_diagonal_(-torch.inf), best.ids.cpu().long()
    close(best.scores.cpu(), scores.topk(k).values)
    close(scores.gather(1, ids), best.scores.cpu())
    assert (ids.sort().values.diff() > 0).all()


@pytest.mark.parametrize("as_sparse", [False, True])
def test_top_k_in_blocks_is_the_cpus_and_marks_unfilled_places(device, as_sparse):
    x, order = randn(23, 6), randn(23).argsort()[:22]
    vectors, ours, theirs = sparse(x) if as_sparse else x, TopK.empty(23, 5, device), TopK.empty(23, 5)
    ours.search_blocks(vectors.to(device), order.to(device), 4)
    theirs.search_blocks(vectors, order, 4)
    assert torch.equal(ours.ids.cpu(), theirs.ids) and (theirs.ids == -1).sum() == 15
    close(ours.scores.cpu(), theirs.scores)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_ties_make_no_hubs(device, as_sparse):
    best, everyone, x = TopK.empty(200, 4, device), torch.arange(200, device=device), torch.ones(200, 1)
    best.search((sparse(x) if as_sparse else x).to(device), everyone, everyone)
    assert best.ids.cpu().view(-1).bincount().max() < 16


@pytest.mark.parametrize(
    ("size", "fanouts", "drop", "may_pad"),
    [(99, [3, 2], 0, True), (99, [4, 4], 0.4, False), (30, [-1, 1], 0.5, True), (1100, [90], 0.1, True)],
)
def test_a_sample_is_the_cpus_with_padding(device, size, fanouts, drop, may_pad):
    start = torch.tensor([2, 0, 4, 3])
    weights = randn(size, size).mul(2).exp() * random_mask(size, size, 0.8, 1)
    graph, sampler = sparse(weights, with_hubs(size, size)), Sampler(size, device, may_pad)
    for seed in (5, BIG_SEED):
        ours = sampler.sample(graph.to(device), start.to(device), fanouts, seed, drop)
        theirs = Sampler(size).sample(graph, start, fanouts, seed, drop)
        nodes, real = ours.nodes.cpu(), ours.scales.cpu() > 0
        assert may_pad or (real.all() and torch.equal(nodes, theirs.nodes))
        assert torch.equal(ours.entries.cpu()[real], theirs.entries)
        close(ours.scales.cpu()[real], theirs.scales)
        for ends in ("rows", "indices"):
            assert torch.equal(
                nodes[getattr(ours.pattern, ends).cpu()[real]], theirs.nodes[getattr(theirs.pattern, ends)]
            )
        assert len(ours.pattern.indices.cpu()[real].unique()) == len(theirs.pattern.indices.unique())
        for block in ours.blocks(ours.estimate(ours.scales)):
            block.pattern.check()


@pytest.mark.parametrize("grid", [0, 64])
@pytest.mark.parametrize("as_sparse", [False, True])
def test_equal_rows_are_grouped(device, as_sparse, grid):
    kinds = (randn(45) * 3).long().abs()
    x = (randn(20, 40) * with_hubs(20, 40).logical_or(torch.eye(20, 40)) * torch.arange(20)[:, None])[kinds]
    groups = group_equal_rows((sparse(x) if as_sparse else x).to(device), grid).moved(lambda tensor: tensor.cpu())
    assert groups.num_rows == len(kinds.unique()) and len(groups.indices.unique()) == 45
    assert torch.equal(kinds[groups.indices], kinds[groups.indices[groups.indptr[groups.rows]]])


def test_copies_share_their_neighbours(device):
    kinds = torch.tensor([0] * 6 + [1] * 2 + [2])
    groups, near = Pattern.from_pairs(kinds, torch.arange(9), (3, 9))[0], torch.tensor([[1, 2], [2, 0], [1, 0]])
    ours = spread_neighbors(groups.moved(lambda tensor: tensor.to(device)), near.to(device), 4).cpu()
    theirs = spread_neighbors(groups, near, 4)
    assert torch.equal(kinds[ours], kinds[theirs]) and torch.equal(ours[:6], theirs[:6])
    assert (ours.sort().values.diff() > 0).all() and (ours != torch.arange(9)[:, None]).all()
