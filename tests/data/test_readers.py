import gzip
import pickle
import shutil
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from dglgcl import InputError, load_dataset
from dglgcl._utils.array_cache import cache_folder
from dglgcl.data import ogb
from tests.support import close, dense_graph


def test_ogb(ogb_folder):
    data = load_dataset("ogbn-arxiv", ogb_folder.parent)
    assert dense_graph(data.graph).nonzero().tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
    close(data.features, torch.tensor([[1, 2], [0.5, -1e-3], [0, 0], [7, 8]]))
    assert data.labels.tolist() == [0, 1, 1, 0] and [ids.tolist() for ids in data.split] == [[0, 1], [3], [2]]
    assert (data.name, data.ogb_name, data.edge_rows) == ("ogbn-arxiv", "ogbn-arxiv", 4)
    (ogb_folder / "RELEASE_v1.txt").write_text("Stand-in with generated features")
    assert load_dataset("ogbn-arxiv", ogb_folder.parent).name == "ogbn-arxiv (stand-in)"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"0,1\n1,0\n1,2\n3,4\n"), "nodes from 0 to 4"),
        (gzip.compress(b"0,1\n1,x\n"), "edge.csv.gz"),
        (gzip.compress(b"0,1\n"), "num-edge-list says 4"),
        (gzip.compress(b"0,1\n1,0\n1,2\n3,3\n")[:-12], "edge.csv.gz"),
    ],
    ids=["unknown node", "not a number", "too few rows", "cut short"],  # The bytes hold the time of day.
)
def test_damaged_ogb_files(ogb_folder, content, message):
    (ogb_folder / "raw/edge.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(ogb_folder)


def test_the_split_is_the_one_that_ogb_names(ogb_folder):
    expected = load_dataset(ogb_folder).split.train.tolist()
    (ogb_folder / "split/.DS_Store").touch()
    shutil.copytree(ogb_folder / "split/time", ogb_folder / "split/another")
    shutil.copy(ogb_folder / "split/time/test.csv.gz", ogb_folder / "split/another/train.csv.gz")
    assert load_dataset(ogb_folder).split.train.tolist() == expected
    with pytest.raises(InputError, match="the splits another, time"):
        load_dataset(ogb_folder.rename(ogb_folder.with_name("mine")))


def test_the_cache_parses_once_and_notices_changes_and_damage(ogb_folder):
    with patch.object(ogb, "read", wraps=ogb.read) as read:
        load_dataset(ogb_folder).features.zero_()
        assert load_dataset(ogb_folder).features[3, 0] == 7 and read.call_count == 1
        (ogb_folder / "raw/node-label.csv.gz").write_bytes(gzip.compress(b"1\n1\n0\n0\n"))
        assert load_dataset(ogb_folder).labels.tolist() == [1, 1, 0, 0] and read.call_count == 2
        (features,) = cache_folder().rglob("features.npy")
        features.write_bytes(features.read_bytes()[:-4])
        assert load_dataset(ogb_folder).features[3, 1] == 8 and read.call_count == 3


def test_planetoid_puts_test_rows_at_their_ids(planetoid_folder):
    data = load_dataset(planetoid_folder)
    assert data.features.toarray().sum(1).tolist() == [1, 2, 3, 5, 0, 4]
    assert data.labels.tolist() == [0, 1, 0, 0, -1, 1] and [ids.tolist() for ids in data.split] == [[0, 1], [2], [3, 5]]


def test_planetoid_pickles_cannot_run_code(planetoid_folder, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (planetoid_folder / "ind.cora.ty").write_bytes(pickle.dumps(MakesAFile()))
    with pytest.raises(InputError, match=r"ind\.cora\.ty.*open"):
        load_dataset(planetoid_folder)
    assert not (tmp_path / "made").exists()


def test_npz_keeps_weights_and_ignores_pickled_members(tmp_path):
    a = sp.csr_matrix(np.array([[0, 2.0, 0], [0, 0, 1], [0, 0, 0]]))
    adjacency = {"adj_data": a.data, "adj_indices": a.indices, "adj_indptr": a.indptr, "adj_shape": a.shape}
    np.savez(tmp_path / "g.npz", **adjacency, attr_matrix=np.eye(3), labels=[0, 1, 0], names=np.array([{}]))
    close(dense_graph(load_dataset(tmp_path / "g.npz").graph), torch.tensor((a + a.T).toarray()))


@pytest.mark.parametrize(("name", "message"), [("nothing", "neither an existing path"), ("x.npz", "cannot read")])
def test_unusable_paths(name, message, tmp_path):
    (tmp_path / "x.npz").write_text("not an archive")
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "sizes"), [("wine", [10, 20, 148]), ("cancer", [10, 20, 539]), ("digits", [50, 100, 1647])]
)
def test_tables(name, sizes):
    data = load_dataset(name)
    assert data.graph is None and [len(ids) for ids in data.split] == sizes
    assert len(torch.cat(data.split).unique()) == sum(sizes)
    assert not torch.equal(data.split.train, load_dataset(name, split=1).split.train)


def test_20news_is_tf_idf(tmp_path):
    news = SimpleNamespace(data=[f"the topic{i % 10} common" for i in range(400)], target=np.arange(400) % 10)
    with patch("sklearn.datasets.fetch_20newsgroups", return_value=news):
        data = load_dataset("20news", tmp_path)
    assert data.features.shape == (400, 11) and data.labels[data.split.train].bincount().tolist() == [10] * 10


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "width", "train"),
    [
        ("cora", 2708, 5278, 1433, 140),
        ("citeseer", 3327, 4552, 3703, 120),
        ("photo", 7650, 119_081, 745, 765),
        ("computers", 13_752, 245_861, 767, 1375),
        ("cs", 18_333, 81_894, 6805, 1833),
        ("minesweeper", 10_000, 39_402, 7, 5000),
    ],
)
def test_published_sizes(shared_data, name, nodes, edges, width, train):
    data = load_dataset(name, shared_data)
    assert (data.features.shape, data.graph.num_edges(), len(data.split.train)) == ((nodes, width), 2 * edges, train)


def test_arxivs_own_files(shared_data):
    data = load_dataset(shared_data / "arxiv-topology")
    assert (data.graph.num_nodes(), data.edge_rows, data.features) == (169_343, 1_166_243, None)
    assert sum(map(len, data.split)) == 169_343 and data.labels.max() == 39
