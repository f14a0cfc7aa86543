"""TU folders, OGB's molecules and SMILES."""

import gzip

import dgl
import numpy as np
import pytest
import torch

from dglgcl import AutoGCL, InputError, finetune, load_dataset
from tests.support import dense_graph


@pytest.fixture
def tu_folder(tmp_path):
    parts = {
        "A": "1, 2\n2, 1\n2, 1\n4, 5\n",
        "graph_indicator": "1\n1\n2\n4\n4\n",
        "graph_labels": "\ufeff1\r\n-1\r\n1\r\n-1\r\n\r\n",
        "node_labels": "0\n2\n2\n0\n1\n",
        "node_attributes": " 0.5\n1\n2\n3\n4\n",
    }
    for name, text in parts.items():
        (tmp_path / f"TOY_{name}.txt").write_text(text, "utf-8", newline="")
    return tmp_path


def test_tu(tu_folder):
    data = load_dataset(tu_folder)
    assert data.is_collection and data.labels.tolist() == [1, 0, 1, 0]
    assert [(g.num_nodes(), g.num_edges()) for g in dgl.unbatch(data.graph)] == [(2, 2), (1, 0), (0, 0), (2, 2)]
    assert data.graph.ndata["feat"][:2].tolist() == [[0.5, 1, 0, 0], [1, 0, 0, 1]]


def test_tu_edge_labels_and_attributes(tu_folder):
    model = AutoGCL(hidden_dim=8, epochs=1).fit(plain := load_dataset(tu_folder).graph)
    (tu_folder / "TOY_edge_labels.txt").write_text("1\n1\n1\n0\n")
    assert load_dataset(tu_folder).graph.edata["feat"].tolist() == [[1], [1], [0], [0]]
    (tu_folder / "TOY_edge_attributes.txt").write_text("0.5\n0.5\n0.5\n-2.25\n")
    graph = load_dataset(tu_folder).graph
    assert graph.edata["feat"][1:3].tolist() == [[0.5, 0, 1], [-2.25, 1, 0]]
    assert torch.equal(model.embed(graph), model.embed(plain))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("A", "1, 3\n", "two different graphs"),
        ("node_labels", "0\n", "1 rows, where 5"),
        ("edge_labels", "0\n", "1 rows, where 4"),
        ("graph_indicator", "2\n1\n", "must rise"),
    ],
)
def test_bad_tu_files(tu_folder, name, text, message):
    (tu_folder / f"TOY_{name}.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset(tu_folder)


@pytest.mark.parametrize(("name", "metric"), [("ogbg_molclintox", "roc_auc"), ("ogbg_molesol", "rmse")])
def test_tables_of_properties_are_read_and_learned(tmp_path, name, metric):
    kinds = np.arange(24) % 2
    labels = [
        f"{kind},{'' if n == 2 else 1 - kind}" if metric == "roc_auc" else f"{2.5 * kind}"
        for n, kind in enumerate(kinds)
    ]
    tables = {
        "raw/edge": ["0,1"] * 24,
        "raw/edge-feat": kinds,
        "raw/node-feat": ["5,0", "6,1"] * 24,
        "raw/num-node-list": [2] * 24,
        "raw/num-edge-list": [1] * 24,
        "raw/graph-label": labels,
        **{f"split/scaffold/{part}": range(8 * n, 8 * n + 8) for n, part in enumerate(["train", "valid", "test"])},
    }
    for file, rows in tables.items():
        (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name / f"{file}.csv.gz").write_bytes(gzip.compress("".join(f"{row}\n" for row in rows).encode()))
    data = load_dataset(tmp_path / name)
    assert data.graph.edata["feat"][:4, 0].tolist() == [0, 0, 1, 1] and data.metric == metric
    tuned = finetune(AutoGCL(hidden_dim=8, num_layers=1, epochs=0).fit(data.graph), data, steps=60, lr=0.02, dropout=0)
    assert tuned.score_.test() < 0.2 if metric == "rmse" else tuned.score_.test() == 100


@pytest.mark.parametrize(
    "text", ["smiles\nC=O\nC1\n[Na+]\n", '\ufeffMy set\r\nname; SMILES\r\n"a;b"; C=O\r\n\r\nb;\r\nc;[Na+]\r\n']
)
def test_smiles(tmp_path, text):
    pytest.importorskip("rdkit")
    (tmp_path / "set.csv").write_text(text, "utf-8", newline="")
    graph = load_dataset(tmp_path / "set.csv").graph
    assert graph.batch_num_nodes().tolist() == [2, 0, 1] and graph.ndata["feat"][:, 0].tolist() == [5, 7, 10]
    assert graph.edata["feat"].tolist() == [[1, 0, 0]] * 2


def test_smiles_give_ogbs_own_graphs(shared_data, tmp_path):
    pytest.importorskip("rdkit")
    lines = gzip.decompress((shared_data / "ogbg_molbace/mapping/mol.csv.gz").read_bytes()).splitlines()
    (tmp_path / "bace.csv").write_bytes(b"\n".join(lines[:6]))
    ours, theirs = (
        dgl.unbatch(load_dataset(data, shared_data).graph) for data in (tmp_path / "bace.csv", "ogbg-molbace")
    )
    for a, b in zip(ours, theirs[:5], strict=True):
        assert torch.equal(dense_graph(a), dense_graph(b)) and torch.equal(a.ndata["feat"], b.ndata["feat"])
        assert torch.equal(a.edata["feat"], b.edata["feat"])


@pytest.mark.parametrize(
    ("name", "graphs", "nodes", "edges"),
    [("mutag", 188, 3371, 3721), ("proteins", 1113, 43_471, 81_044), ("imdb-b", 1000, 19_773, 96_531)],
)
def test_the_real_files(shared_data, name, graphs, nodes, edges):
    data = load_dataset(name, shared_data)
    assert (data.num_rows, data.graph.num_nodes(), data.graph.num_edges() // 2) == (graphs, nodes, edges)
    assert data.labels.unique().tolist() == [0, 1]
