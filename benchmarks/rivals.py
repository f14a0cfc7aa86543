"""What our embeddings are measured against: three scales in SciPy, BGRL, GraphMAE, DeepWalk and PecanPy.

BGRL (Thakoor et al., 2022) and GraphMAE (Hou et al., 2022) train on the whole graph until their time is up. They get
our scaled features and our SpMM, so that neither loses to its input or to a slow product. Both have GCN layers with
batch norm, and learning rates that validation scores chose for runs of seconds.
"""

import copy
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from dglgcl._graph.matrices import to_host, to_scipy
from dglgcl._graph.operators import gcn_operator, with_symmetry
from dglgcl._inputs.inputs import Inputs
from dglgcl._inputs.scaling import Scaler, choose_scaling
from dglgcl_kernels import Matrix, SparseMatrix, matmul, spmm, take_rows


def three_scales(inputs: Inputs, is_counts: bool) -> Tensor:
    """Unit rows of: 256 LSA or all standardised columns, those after two hops, and after 30 of PageRank."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import StandardScaler, normalize

    x, hop = to_host(inputs.features), to_scipy(gcn_operator(inputs.graph))
    if is_counts:
        x = TruncatedSVD(min(256, x.shape[1] - 1), random_state=0).fit_transform(normalize(sp.csr_matrix(x)))
    else:
        x = StandardScaler().fit_transform(x)
    scales = [x := normalize(x).astype(np.float32), hop @ (hop @ x), x]
    for _ in range(30):
        scales[2] = 0.02 * x + 0.98 * (hop @ scales[2])
    return torch.from_numpy(np.hstack([normalize(scale) for scale in scales]))


class Gcn(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(shape)) for shape in pairwise(widths))
        self.after = nn.ModuleList(nn.Sequential(nn.BatchNorm1d(width), nn.PReLU()) for width in widths[1:])

    def forward(self, operator: SparseMatrix, x: Matrix, edit: Callable[[Tensor], Tensor] = lambda h: h) -> Tensor:
        """`edit` changes the first layer's messages."""
        h = self.after[0](spmm(operator, edit(matmul(x, self.weights[0]))))
        for weight, after in zip(self.weights[1:], self.after[1:], strict=True):
            h = after(spmm(operator, h @ weight))
        return h


def _scaled(inputs: Inputs) -> Matrix:
    scaler = Scaler(choose_scaling(inputs.features, None), inputs.features.shape[1])
    scaler.fit(inputs.features)
    return scaler(inputs.features)


def _train(
    modules: list[nn.Module], lr: float, loss: Callable[[float], Tensor], started: float, seconds: float
) -> None:
    """With AdamW and a cosine schedule over the time. `loss` gets the share of it that is used up."""
    optimizer = torch.optim.AdamW([p for module in modules for p in module.parameters()], lr, weight_decay=1e-5)
    while (used := (time.perf_counter() - started) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = lr * (1 + math.cos(math.pi * used)) / 2
        optimizer.zero_grad()
        loss(used).backward()
        optimizer.step()


def bgrl(inputs: Inputs, seconds: float, seed: int) -> Tensor:
    torch.manual_seed(seed)
    started, x, graph = time.perf_counter(), _scaled(inputs), inputs.graph
    online = Gcn([x.shape[1], 256, 128]).to(x.device)
    predictor = nn.Sequential(nn.Linear(128, 512), nn.PReLU(), nn.Linear(512, 128)).to(x.device)
    target, pattern = copy.deepcopy(online).requires_grad_(False), graph.pattern

    def view(edge_drop: float, column_drop: float) -> tuple[SparseMatrix, Matrix]:
        edges = torch.rand(pattern.num_entries, device=x.device) > edge_drop
        edges = torch.where(pattern.rows < pattern.indices, edges, edges[pattern.mirror])
        columns = torch.rand(x.shape[1], device=x.device) > column_drop
        masked = x * columns[x.pattern.indices] if isinstance(x, SparseMatrix) else x.to_dense() * columns
        return gcn_operator(with_symmetry(graph.select(edges))), masked

    def loss(used: float) -> Tensor:
        for follower, leader in zip(target.parameters(), online.parameters(), strict=True):
            follower.lerp_(leader.detach(), 0.01 * (1 + math.cos(math.pi * used)) / 2)
        views = view(0.5, 0.2), view(0.4, 0.1)
        agreements = [cosine_similarity(predictor(online(*a)), target(*b)).mean() for a, b in (views, views[::-1])]
        return 2 - agreements[0] - agreements[1]

    _train([online, predictor], 0.01, loss, started, seconds)
    with torch.no_grad():
        return online(gcn_operator(graph), x)  # The whole graph's batch statistics, which few steps cannot estimate.


def graphmae(inputs: Inputs, seconds: float, seed: int) -> Tensor:
    torch.manual_seed(seed)
    started, x, operator = time.perf_counter(), _scaled(inputs), gcn_operator(inputs.graph)
    encoder, decoder = Gcn([x.shape[1], 256, 256]).to(x.device), nn.Linear(256, x.shape[1]).to(x.device)
    token = nn.Embedding.from_pretrained(torch.zeros(1, 256, device=x.device), freeze=False)

    def loss(_: float) -> Tensor:
        hidden = torch.rand(len(x), 1, device=x.device) < 0.5
        codes = encoder(operator, x, lambda messages: torch.where(hidden, token.weight, messages))
        asked = hidden[:, 0].nonzero()[:, 0]
        rebuilt = decoder(spmm(operator, codes.masked_fill(hidden, 0))[asked])
        return (1 - cosine_similarity(rebuilt, take_rows(x, asked).to_dense())).pow(2).mean()

    _train([encoder, decoder, token], 0.005, loss, started, seconds)
    with torch.no_grad():
        return encoder(operator, x)


def deepwalk(inputs: Inputs, walks: int, length: int, seed: int) -> Tensor:
    """gensim's skip-gram with 128 columns and a window of 5, for one pass over uniform walks."""
    from gensim.models import Word2Vec

    graph, generator = to_scipy(inputs.graph), np.random.default_rng(seed)
    degrees, size = np.diff(graph.indptr), len(inputs)
    steps = [generator.permutation(np.tile(np.arange(size), walks))]
    for _ in range(length - 1):
        at = graph.indptr[steps[-1]] + (generator.random(len(steps[-1])) * degrees[steps[-1]]).astype(int)
        steps.append(np.where(degrees[steps[-1]] > 0, graph.indices[at.clip(max=graph.nnz - 1)], steps[-1]))
    sentences = np.arange(size).astype(object)[np.stack(steps, 1)].tolist()
    options = {"vector_size": 128, "window": 5, "min_count": 0, "sg": 1, "epochs": 1, "seed": seed}
    vectors = Word2Vec(sentences, workers=torch.get_num_threads(), **options).wv
    return torch.from_numpy(vectors.vectors[[vectors.key_to_index[node] for node in range(size)]])


def pecanpy(python: Path, inputs: Inputs, walks: int, length: int, seed: int) -> tuple[Tensor, float]:
    """With `deepwalk`'s sizes, and its own seconds. It needs NumPy 1, so it runs in an interpreter of its own."""
    script, graph = Path(__file__).with_name("pecanpy_script.py"), inputs.graph.pattern
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "graph.npz"), indptr=graph.indptr, indices=graph.indices)
        arguments = script, path, walks, length, seed, torch.get_num_threads()
        subprocess.run([python, "-I", *map(str, arguments)], check=True)
        with np.load(path) as result:
            return torch.from_numpy(result["vectors"]), float(result["seconds"])
