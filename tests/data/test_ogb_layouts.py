"""The folders of ogbn-mag and ogbn-proteins."""

import gzip

import pytest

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
