import collections
import gzip
import pickle

import numpy as np
import pytest
import scipy.sparse as sp


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ogb_folder(tmp_path):
    tables = {
        "raw/edge": "0,1\n1,0\n1,2\n3,3\n",
        "raw/num-node-list": "4\n",
        "raw/num-edge-list": "4\n",
        "raw/node-feat": "1,2\n0.5,-1e-3\n0,0\n7,8\n",
        "raw/node-label": "0\n1\n1\n0\n",
        "split/time/train": "0\n1\n",
        "split/time/valid": "3\n",
        "split/time/test": "2\n",
    }
    for name, text in tables.items():
        path = tmp_path / "files" / "ogbn_arxiv" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    return tmp_path / "files" / "ogbn_arxiv"


@pytest.fixture
def planetoid_folder(tmp_path):
    """Nodes 0 to 2 come first. The test rows are nodes 5 and 3, and node 4 is a gap, as in Citeseer."""
    folder, x, y = tmp_path / "files" / "cora", sp.csr_matrix(np.diag([1.0, 2, 3, 4, 5])), np.eye(2)[[0, 1, 0, 1, 0]]
    folder.mkdir(parents=True)
    graph = collections.defaultdict(list, {0: [1, 5], 1: [0]})
    parts = {"x": x[:2], "y": y[:2], "allx": x[:3], "ally": y[:3], "tx": x[3:], "ty": y[3:], "graph": graph}
    for name, value in parts.items():
        (folder / f"ind.cora.{name}").write_bytes(pickle.dumps(value, protocol=4))
    (folder / "ind.cora.test.index").write_text("5\n3\n")
    return folder


@pytest.fixture
def geom_gcn_folder(tmp_path):
    folder = tmp_path / "files" / "texas"
    folder.mkdir(parents=True)
    (folder / "out1_graph_edges.txt").write_text("node_id\tnode_id\n2\t0\n1\t1\n")
    (folder / "out1_node_feature_label.txt").write_text("node_id\tfeature\tlabel\n2\t.5,1\t2\n0\t1,0\t1\n1\t0,0\t0\n")
    for number in range(10):
        train, valid, test = np.roll(np.eye(3, dtype=np.uint8), number, 0)
        np.savez(folder / f"texas_split_0.6_0.2_{number}.npz", train_mask=train, val_mask=valid, test_mask=test)
    return folder


@pytest.fixture
def airports_file(tmp_path):
    folder = tmp_path / "files" / "airports"
    folder.mkdir(parents=True)
    (folder / "labels-usa-airports.txt").write_text("node label\n500 2\n7 1\n99 0\n")
    (folder / "usa-airports.edgelist").write_text("500 7\n7 30\n")
    return folder / "usa-airports.edgelist"
