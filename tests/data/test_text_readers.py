"""The Geom-GCN and airport files."""

import numpy as np
import pytest

from dglgcl import InputError, load_dataset
from dglgcl.data.geom_gcn import EDGES, NODES
from tests.support import dense_graph


def test_geom_gcn(geom_gcn_folder):
    data = load_dataset(geom_gcn_folder, split=1)
    assert data.features.toarray().tolist() == [[1, 0], [0, 0], [0.5, 1]] and data.labels.tolist() == [1, 0, 2]
    assert dense_graph(data.graph).tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 0]]
    assert [part.tolist() for part in data.split] == [[2], [0], [1]]


def test_features_as_lists_of_columns(geom_gcn_folder):
    (geom_gcn_folder / NODES).write_text("node_id\tfeature(feature_amount:2)\tlabel\n0\t2,0,2\t1\n1\t\t0\n2\t1\t0\n")
    assert load_dataset(geom_gcn_folder).features.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (NODES, "0\t1,0\t1\n1\t1,1\t0\n", "needs a header"),
        (NODES, "node_id\tfeature\tlabel\n0\t1\t1\n0\t1\t0\n", "each id from 0 to 1 once"),
        (EDGES, "0\t7\n", "there are 3"),
        (EDGES, "0\tb\n", "two whole numbers in each line, not '0 b'"),
    ],
)
def test_bad_geom_gcn_files(geom_gcn_folder, file, text, message):
    (geom_gcn_folder / file).write_text(text)
    with pytest.raises(InputError, match=message):
        load_dataset(geom_gcn_folder)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff# saved again\r\n" + text.replace("\n", " \r\n\r\n")])
def test_airports_keep_their_ids(airports_file, saved):
    for file in airports_file.parent.iterdir():
        file.write_text(saved(file.read_text()), "utf-8", newline="")
    data = load_dataset(airports_file)
    assert (
        data.features is None and data.node_ids.tolist() == [7, 30, 99, 500] and data.labels.tolist() == [1, -1, 0, 2]
    )
    assert dense_graph(data.graph).nonzero().tolist() == [[0, 1], [0, 3], [1, 0], [3, 0]]


def test_two_labels_for_an_airport_are_refused(airports_file):
    airports_file.with_name("labels-usa-airports.txt").write_text("7 1\n7 2\n")
    with pytest.raises(InputError, match="node 7 more than one label"):
        load_dataset(airports_file)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "width", "classes"),
    [
        ("texas", 183, 279, 1703, 5),
        ("cornell", 183, 277, 1703, 5),
        ("actor", 7600, 26_659, 932, 5),
        ("chameleon-filtered", 890, 8854, 2325, 5),
        ("usa-airports", 1190, 13_599, None, 4),
        ("brazil-airports", 131, 1003, None, 4),
    ],
)
def test_the_real_files(shared_data, name, nodes, edges, width, classes):
    data = load_dataset(name, shared_data, split=9)
    assert (data.num_rows, data.graph.num_edges() // 2, len(np.unique(data.labels))) == (nodes, edges, classes)
    assert data.features is None if width is None else data.features.shape[1] == width
