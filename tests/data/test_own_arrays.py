"""Graphs and features as arrays, and graphs from other libraries."""

from pathlib import Path

import dgl
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch

import dglgcl
from dglgcl import InputError, load_dataset
from dglgcl._graph.adjacency import to_adjacency
from dglgcl._inputs.features import check_features
from tests.support import collection, dense_graph

WEIGHTS = np.array([[0, 2, 0, 0], [2, 0, 0.5, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]], np.float32)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_matrix_market_scipy_and_dgl_files():
    scipy.io.mmwrite("graph.mtx", sp.coo_array(WEIGHTS))
    sp.save_npz("graph.npz", sp.csc_array(np.triu(WEIGHTS)))
    graph = dglgcl.from_scipy(WEIGHTS)
    graph.ndata.update(feat=torch.eye(4), label=torch.tensor([0, 1, 0, -1]))
    graph.ndata.update({f"{part}_mask": torch.arange(4) == n for n, part in enumerate(("train", "val", "test"))})
    dgl.save_graphs("graph.bin", graph)
    for name in ("graph.mtx", "graph.npz", "graph.bin"):
        assert np.array_equal(dense_graph((data := load_dataset(name)).graph), WEIGHTS)
    assert torch.equal(data.features, torch.eye(4)) and data.labels.tolist() == [0, 1, 0, -1] and data.split.test == 2
    assert load_dataset("graph.mtx").node_ids.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("labels", "task", "metric"),
    [
        ([[0.5], [1], [np.nan], [2]], None, "rmse"),
        ([[1, 1], [0, 1], [1, 0], [0, 0]], None, "f1"),
        ([[3, 1], [0, 7], [1, 0], [0, 0]], "regression", "rmse"),
    ],
)
def test_a_dgl_files_labels_give_the_task(labels, task, metric):
    (graph := dglgcl.from_scipy(WEIGHTS)).ndata["label"] = torch.tensor(labels)
    dgl.save_graphs("graph.dgl", graph)
    data = load_dataset("graph.dgl", read={"task": task})
    assert data.metric == metric and np.array_equal(data.labels, labels, equal_nan=True)
    if task:
        assert (data := load_dataset("graph.dgl")).labels is None and "task=regression" in data.notes[0]


def test_a_dgl_file_that_is_cut_anywhere_is_refused():
    dgl.save_graphs("graph.dgl", dglgcl.from_scipy(WEIGHTS))
    content = Path("graph.dgl").read_bytes()
    for size in [0, 10, 2000, *range(4096, len(content), 3), len(content) - 1]:
        Path("graph.dgl").write_bytes(content[:size])
        with pytest.raises(InputError, match="damaged"):
            load_dataset("graph.dgl")


def test_a_dgl_file_of_several_graphs_is_a_collection():
    graphs, labels = collection(5, molecules=True)
    dgl.save_graphs("graphs.dgl", graphs, {"labels": labels})
    data, model = load_dataset("graphs.dgl"), dglgcl.AutoGCL(epochs=0).fit(graphs)
    assert torch.equal(data.labels, labels) and torch.equal(model.embed(data.graph), model.embed(graphs))


def test_rows_without_ids_go_by_number_and_never_by_guess():
    Path("edges.txt").write_text("1 3\n3 10\n")
    np.save("x.npy", np.ones((12, 2)))
    with pytest.raises(InputError, match=r"features\.first_id=0"):
        load_dataset("edges.txt", features="x.npy")
    from_one = {"features.first_id": 1, "labels.first_id": 1}
    for rows, ids, read in ((3, [1, 3, 10], {}), (10, [*range(1, 11)], {}), (12, [*range(1, 13)], from_one)):
        np.save("x.npy", np.arange(2 * rows, dtype=np.float16).reshape(-1, 2))
        np.save("y.npy", np.where(np.arange(rows) == 0, np.nan, 1))
        data = load_dataset("edges.txt", features="x.npy", labels="y.npy", read=read)
        assert data.node_ids.tolist() == ids and dense_graph(data.graph)[ids.index(3), ids.index(10)] == 1
        assert data.labels[:2].tolist() == [-1, 1] and load_dataset("x.npy").graph is None
    Path("names.txt").write_text("a b\nb c\n")
    np.save("x.npy", np.ones((3, 2)))
    with pytest.raises(InputError, match="cannot be matched"):
        load_dataset("names.txt", features="x.npy")
    np.savez("x.npz", ids=["c", "a", "b"], vectors=np.eye(3))
    np.savez("y.npz", ids=["b", "c"], labels=["up", "down"])
    data = load_dataset("names.txt", features="x.npz", labels="y.npz")
    assert data.features.argmax(1).tolist() == [1, 2, 0] and data.labels.tolist() == [-1, 1, 0]


def test_a_parquet_column_of_vectors():
    pd.DataFrame({"vector": [[1.0, 2.0], [3.0, 4.0]]}, index=pd.Index(["b", "a"], name="id")).to_parquet("x.parquet")
    data = load_dataset("x.parquet")
    assert data.node_ids.tolist() == ["b", "a"] and data.features.tolist() == [[1, 2], [3, 4]]
    pd.DataFrame({"x": [1.5, 2.5]}, index=pd.RangeIndex(3, 1, -1, name="id")).to_parquet("x.parquet")
    assert load_dataset("x.parquet").node_ids.tolist() == [3, 2]


def test_a_huge_id_in_an_array_is_refused_with_an_estimate():
    np.save("edges.npy", np.array([[0, 1], [1, 2], [2, 10**12]]))
    np.savez("graph.npz", format="coo", shape=[10**12] * 2, row=[0], col=[1], data=[1.0])
    Path("graph.mtx").write_text(f"%%MatrixMarket matrix coordinate pattern general\n{10**12} {10**12} 1\n1 2\n")
    for name in ("edges.npy", "graph.npz", "graph.mtx"):
        with pytest.raises(InputError, match=rf"{name}: 1,000,000,000,00.* GiB.*edge list"):
            load_dataset(name)


class Payload:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pt", "x.bin", "x.csv"])
def test_no_file_runs_code(name):
    payload = np.array([[Payload()]])
    with Path(name).open("wb") as file:
        {"x.npy": np.save, "x.npz": np.savez}.get(name, lambda *a: torch.save(*a[::-1]))(file, payload)
    for load in (load_dataset, dglgcl.load, lambda path: load_dataset("wine", labels=path)):
        with pytest.raises(InputError, match=name):
            load(name)
    assert not Path("ran").exists()


def test_graphs_from_other_libraries():
    from torch_geometric.data import Data

    named = nx.Graph()
    named.add_nodes_from((name, {"x": [at]}) for at, name in enumerate(["z", "007", 7, "alone"]))
    named.add_weighted_edges_from([("z", "007", 2), (7, "007", 0.5)])
    frame = pd.DataFrame({"source": ["z", "7"], "target": ["007", "007"], "weight": [2, 0.5]})
    pyg = Data(torch.eye(4), torch.tensor([[0, 2], [1, 1]]), edge_weight=torch.tensor([2, 0.5]))
    graphs = [
        dglgcl.from_networkx(named, features="x"),
        dglgcl.from_dataframe(frame, nodes=["z", "007", "7", "alone"]),
        dglgcl.from_pyg(pyg),
        dglgcl.from_scipy(sp.csr_array(WEIGHTS)),
    ]
    assert all(np.array_equal(to_adjacency(graph).to_dense(), WEIGHTS) for graph in graphs)
    assert graphs[0].node_ids.tolist() == list(named) and graphs[0].ndata["feat"][:, 0].tolist() == [0, 1, 2, 3]
    assert dglgcl.from_dataframe(frame).node_ids.tolist() == ["7", "007", "z"]
    with pytest.raises(InputError, match="'7', which is not in nodes"):
        dglgcl.from_dataframe(frame, nodes=["z", "007"])
    with pytest.raises(InputError, match="keep_default_na"):
        dglgcl.from_dataframe(frame.replace("z", None))


def test_features_of_any_float_type_and_mapped_ones_are_not_copied():
    x = torch.arange(12.0).view(4, 3)
    np.save("x.npy", x)
    mapped = np.load("x.npy", mmap_mode="r")
    for form in (x.half(), x.bfloat16(), x.double().numpy(), x.half().numpy(), sp.csr_array(x.double()), mapped):
        assert torch.equal(check_features(form), x)
    assert check_features(mapped).data_ptr() == mapped.ctypes.data


def test_a_loaded_graph_is_shared_until_it_changes():
    Path("edges.txt").write_text("0 1\n1 2\n")
    graph = load_dataset("edges.txt").graph
    assert to_adjacency(graph).pattern.indices.data_ptr() == to_adjacency(graph).pattern.indices.data_ptr()
    graph.add_edges(0, 2)
    assert to_adjacency(graph).pattern.num_entries == 6
