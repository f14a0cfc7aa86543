"""The folders of ogbn-mag and ogbn-proteins."""

import gzip

import numpy as np
import pytest
import torch

import dglgcl
from dglgcl import InputError, load_dataset
from dglgcl.data import ogb
from tests.data.listed import listed_edges

MAG = {
    "raw/num-node-dict": "paper,author\n3,2\n",
    "raw/triplet-type-list": "paper,cites,paper\nauthor,writes,paper\n",
    "raw/nodetype-has-label": "author,paper\nFalse,True\n",
    "raw/relations/author___writes___paper/edge": "0,0\n1,2\n",
    "raw/relations/author___writes___paper/num-edge-list": "2\n",
    "raw/relations/paper___cites___paper/edge": "2,1\n",
    "raw/relations/paper___cites___paper/num-edge-list": "1\n",
    "raw/node-feat/paper/node-feat": "0.5,1\n2,3\n4,5\n",
    "raw/node-label/paper/node-label": "1\n0\n1\n",
    "split/time/nodetype-has-split": "author,paper\nFalse,True\n",
    **{f"split/time/paper/{part}": f"{n}\n" for n, part in enumerate(["train", "valid", "test"])},
}


def written(folder, tables):
    for name, text in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    return folder


def test_mag(tmp_path):
    folder = written(tmp_path / "ogbn_mag", MAG)
    data = load_dataset("ogbn-mag", tmp_path)
    theirs = ogb.offline_import("ogb.io.read_graph_raw").read_csv_heterograph_raw(str(folder / "raw"))[0]
    assert {*listed_edges(data)} == {
        (f"{head}:{u}", f"{tail}:{v}", relation, 1)
        for (head, relation, tail), edges in theirs["edge_index_dict"].items()
        for u, v in edges.T
    }
    assert data.node_types.tolist() == ["author"] * 2 + ["paper"] * 3 and data.graph.num_edges() == 3
    assert data.features["paper"].to_pylist() == [None, None, [0.5, 1], [2, 3], [4, 5]]
    assert data.labels.tolist() == [-1, -1, 1, 0, 1] and [ids.tolist() for ids in data.split] == [[2], [3], [4]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("raw/relations/author___writes___paper/edge", "0,0\n2,2\n", "does not count"),
        ("raw/node-feat/paper/node-feat", "1,2\n", "1 rows, where 3"),
        ("raw/node-label/author/node-label", "0\n1\n", "several node types"),
        ("split/time/paper/test", "-1\n", "test.csv.gz"),
    ],
)
def test_a_changed_file_of_mag_is_read_again_and_checked(tmp_path, name, text, message):
    load_dataset(folder := written(tmp_path / "mine", MAG))
    with pytest.raises(InputError, match=message):
        load_dataset(written(folder, {name: text}))


def test_proteins(tmp_path):
    tables = {
        "raw/edge": "0,1\n1,2\n",
        "raw/edge-feat": "1,0\n0,0.5\n",
        "raw/num-node-list": "4\n",
        "raw/num-edge-list": "2\n",
        "raw/node-label": "0,1,1\n1,1,0\n0,0,0\n1,0,1\n",
        **{f"split/species/{part}": f"{n}\n" for n, part in enumerate(["train", "valid", "test"])},
    }
    written(tmp_path / "ogbn_proteins", tables)
    data = load_dataset("ogbn-proteins", tmp_path)
    assert data.features.tolist() == [[1, 0], [0.5, 0.25], [0, 0.5], [0, 0]]
    assert data.metric == "roc_auc" and data.labels[1].tolist() == [1, 1, 0] and data.split.test.tolist() == [2]


@pytest.fixture
def papers(tmp_path):
    folder, rng = tmp_path / "ogbn_papers100M", np.random.default_rng(0)
    arrays = {"edge_index": rng.integers(300, size=(900, 2)).T, "node_feat": rng.normal(size=(300, 8))}
    arrays |= {"node_year": np.zeros((300, 1), int), "num_nodes_list": [300], "num_edges_list": [900]}
    (folder / "split/time").mkdir(parents=True)
    (folder / "raw").mkdir()
    np.savez_compressed(folder / "raw/data.npz", **arrays)
    labels = np.where(np.arange(300) % 5, np.nan, np.arange(300) % 3).astype(np.float32)
    np.savez_compressed(folder / "raw/node-label.npz", node_label=labels[:, None])
    for part, ids in zip(("train", "valid", "test"), np.arange(0, 300, 5).reshape(3, -1), strict=True):
        np.savetxt(folder / f"split/time/{part}.csv.gz", ids, "%d")
    return folder, arrays


@pytest.mark.parametrize("is_huge", [False, True])
def test_the_binary_layout_with_unlabelled_nodes(papers, monkeypatch, is_huge):
    folder, arrays = papers
    if is_huge:
        monkeypatch.setattr("dglgcl._utils.budget._LARGE_SHARE", 0)
        monkeypatch.setattr("dglgcl.data.streams._BYTES_AT_ONCE", 1000)
        monkeypatch.setattr("dglgcl_kernels.memory._NARROW_UP_TO", 1000)
    data = dglgcl.load_dataset("ogbn-papers100m", folder.parent)
    pairs = {(a, b) for a, b in arrays["edge_index"].T.tolist() if a != b}
    assert {*zip(*(ends.tolist() for ends in data.graph.formats("coo").edges()), strict=True)} == pairs | {
        (b, a) for a, b in pairs
    }
    assert data.graph.idtype == (torch.int64 if is_huge else torch.int32) and data.ogb_name == "ogbn-papers100M"
    assert np.allclose(data.features, arrays["node_feat"]) and data.labels[:6].tolist() == [0, -1, -1, -1, -1, 2]
    assert dglgcl.evaluate(dglgcl.Propagation().fit(data.graph, data.features), data)["probe"]["trained"]["test"] >= 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_edges_list": [901]}, "num_edges_list says 901"),
        ({"num_nodes_list": [100, 200]}, "2 graphs"),
        ({"node_feat": np.zeros((299, 8))}, "300 rows are needed"),
        ({"node_feat": np.array([{}])}, "node_feat is not an array of numbers"),
        ({"edge_index": np.full((2, 900), 300)}, "there are 300"),
    ],
)
def test_a_binary_layout_that_does_not_add_up(papers, changes, message):
    np.savez(papers[0] / "raw/data.npz", **papers[1] | changes)
    with pytest.raises(dglgcl.InputError, match=message):
        dglgcl.load_dataset(papers[0])
