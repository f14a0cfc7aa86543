"""GraphML, GEXF, GML, Pajek, MATLAB and JSON."""

import contextlib
import json
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dglgcl import InputError, load_dataset
from tests.data.listed import PAIRS, both_ways, listed_edges, saved

pytestmark = pytest.mark.usefixtures("in_a_folder")
seeded = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], derandomize=True, max_examples=15)

WRITERS = {"x.graphml": nx.write_graphml, "x.gexf": nx.write_gexf, "x.gml": nx.write_gml, "x.net": nx.write_pajek}
EDGES = "".join(f"{u},{v}\n" for u, v in PAIRS)


def attributed():
    graph = nx.Graph(PAIRS[::-1])
    graph.add_nodes_from((str(n), {"size": float(n % 5), "group": "ab"[n % 2], "color": "red"}) for n in range(12))
    return graph


@pytest.mark.parametrize("name", [*WRITERS, "x.graphml.gz"])
def test_a_graph_with_attributes(name):
    graph = attributed()
    if name == "x.net":  # Its writer keeps only text.
        nx.set_node_attributes(graph, {node: str(size) for node, size in graph.nodes(data="size")}, "size")
    WRITERS[name.removesuffix(".gz")](graph, name)
    for data in (load_dataset(name), load_dataset(saved(EDGES), features=name)):
        assert {*listed_edges(data)} == {(*pair, None, 1) for pair in both_ways(PAIRS)}
        assert np.asarray(data.features).tolist() == [[n % 5] for n in range(12)]
        assert data.class_names == ("a", "b") and data.labels.tolist() == [0, 1] * 6
    assert load_dataset("edges.csv", labels=name).labels.tolist() == [0, 1] * 6


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.sampled_from("pq"), st.integers(1, 9)), min_size=1))
def test_direction_relations_weights_and_repeats_survive(name, rows):
    graph = nx.MultiDiGraph((u, v, {"relation": r, "weight": w / 8}) for u, v, r, w in rows)
    graph.add_node("left alone")
    WRITERS[name](graph, name)
    data = load_dataset(name)
    assert listed_edges(data) == Counter((u, v, r, w / 8) for u, v, r, w in rows)
    assert sorted(data.node_ids) == sorted(graph) and data.features is None and data.labels is None


def test_labels_without_features():
    graph = nx.karate_club_graph()
    graph.add_nodes_from((n, {"url": f"pages/{n}", "user_id": 7 * n, "sport": "karate"}) for n in range(34))
    nx.write_gexf(graph, "x.gexf")
    data = load_dataset("x.gexf")
    assert data.features is None and data.class_names == ("Mr. Hi", "Officer") and data.graph.edata["w"].max() == 7


@pytest.mark.parametrize(
    ("labels", "ids"), [(['label "é"', 'label "b"', 'label "c"'], "ébc"), (['label "a"'] * 3, "123"), ([""] * 3, "123")]
)
def test_gml_as_other_programs_write_it(labels, ids):
    nodes = "".join(f"node [ id {n} {label} graphics [ x 1.0 ] ]\n" for n, label in enumerate(labels, 1))
    edges = "edge [ source 1 target 2 value 25e-2 ]\nedge [ source 1 target 2 ]\n"
    data = load_dataset(saved(f'Creator "me"\ngraph\n[\ndirected 1\n{nodes}{edges}]\n', "x.gml"))
    assert {*listed_edges(data)} == {(*ids[:2], "edge", 0.25), (*ids[:2], "edge", 1)}
    assert data.num_rows == 3 and data.features is None


def test_graphml_from_igraph_and_gephi():
    graph = nx.path_graph(["n0", "n1", "n2"])
    drawing = dict.fromkeys(["r", "g", "b", "size", "x", "y"], 1.5)
    graph.add_nodes_from((f"n{at}", {"name": name} | drawing) for at, name in enumerate("cab"))
    nx.write_graphml(graph, "x.graphml")
    data = load_dataset("x.graphml")
    assert {edge[:2] for edge in listed_edges(data)} == both_ways(["ca", "ab"]) and data.features is None
    assert load_dataset("x.graphml", read={"id": "id"}).node_ids.tolist() == ["n0", "n1", "n2"]


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("*Arcs\n*Edges\n1 2 2\n", {("1", "2", None, 2), ("2", "1", None, 2)}),
        ("*Arcs\n1 2\n% note\n*Edges\n2 3\n", {("1", "2", "edge", 1), ("2", "3", "edge", 1), ("3", "2", "edge", 1)}),
        ('*Arcs :1 "likes"\n1 2\n*Arcs :2 "owes"\n2 3\n', {("1", "2", "likes", 1), ("2", "3", "owes", 1)}),
        ("*Arcslist\n1 2 3\n", {("1", "2", "edge", 1), ("1", "3", "edge", 1)}),
        ("*Matrix\n0 0 4\n0 0 0\n0 0 0\n", {("1", "3", "edge", 4)}),
    ],
)
@pytest.mark.parametrize(
    "vertices", ["*Vertices 3\n", '% by me\n*Vertices 3 1\n1 "a b" 0.1 0.2 0.5 ic Red\n2 "a b"\n3 O\'c\n']
)
def test_pajek(vertices, sections, expected):
    data = load_dataset(saved(vertices + sections, "x.net"))
    assert {*listed_edges(data)} == expected and data.num_rows == 3 and data.features is None


@pytest.mark.parametrize("name", ["x.net", "x.mat"])
def test_a_plain_list_with_such_a_name(name):
    assert load_dataset(saved(EDGES, name)).graph.num_edges() == 32


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["x.graphml", "x.gexf"])
def test_entities_are_refused(name, encoding):
    Path(name).write_text('<!DOCTYPE a [<!ENTITY e "x">]><graphml><graph><node id="&e;"/></graph></graphml>', encoding)
    with pytest.raises(InputError, match="DOCTYPE"):
        load_dataset(name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.graphml", "<graphml><graph/><graph/></graphml>", "2 graphs"),
        ("x.graphml", "<graphml><graph><node id='a'/></graph></graphml>", "no edges"),
        ("x.gexf", "1,2\n", "cannot read"),
        ("x.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target"),
        ("x.net", "*Vertices 2\n*Edges\n1 3\n", "'3', which is no vertex"),
        ("x.net", "*Vertices 999999999999\n*Edges\n1 2\n", "999,999,999,999"),
    ],
)
def test_broken_files(name, text, message):
    with pytest.raises(InputError, match=message):
        load_dataset(saved(text, name))


@pytest.mark.parametrize("name", ["x.graphml", "x.gexf", "x.gml", "x.mat"])
def test_a_file_that_is_cut_short_is_refused(name):
    write = WRITERS.get(name, lambda graph, path: scipy.io.savemat(path, {"network": nx.adjacency_matrix(graph) * 1.0}))
    write(attributed(), name)
    content, loaded = Path(name).read_bytes(), []
    for size in range(0, len(content) - 8, len(content) // 20):
        Path(name).write_bytes(content[:size])
        with contextlib.suppress(InputError):
            loaded.append(load_dataset(name))
    assert not loaded


def test_matlab():
    network, classes = nx.adjacency_matrix(nx.Graph(PAIRS)) * 1.0, np.arange(12) % 3
    group = np.eye(3)[classes] * (np.arange(12) > 0)[:, None]
    scipy.io.savemat("x.mat", {"network": network, "group": sp.csc_matrix(group)})
    data = load_dataset("x.mat")
    assert {edge[:2] for edge in listed_edges(data)} == both_ways(PAIRS) and data.labels.tolist() == [-1, *classes[1:]]
    group[1, 0] = 1
    scipy.io.savemat("x.mat", {"network": network, "group": sp.csc_matrix(group)})
    data = load_dataset("x.mat")
    assert data.metric == "f1" and data.labels[0].isnan().all() and data.labels[1:].tolist() == group[1:].tolist()
    scipy.io.savemat("x.mat", {"Network": network, "Attributes": sp.csc_matrix(group), "Label": classes})
    for data in (load_dataset("x.mat"), load_dataset(saved(EDGES), features="x.mat", labels="x.mat")):
        assert np.array_equal(data.features.toarray(), group) and data.labels.tolist() == classes.tolist()
    scipy.io.savemat("x.mat", {"calls": network, "mails": 2 * network})
    with pytest.raises(InputError, match=r"\['calls', 'mails'\].*column=NAME"):
        load_dataset("x.mat")
    assert load_dataset("x.mat", read={"column": "mails"}).graph.edata["w"].unique().tolist() == [2]


def test_json_lists_of_features():
    tags = {str(n): [n, n + 3, 18] for n in range(11, -1, -1)}
    features = load_dataset(saved(EDGES), features=saved(json.dumps(tags), "tags.json")).features
    assert sp.issparse(features) and features.shape == (12, 19) and features.sum() == features.nnz == 36
    assert features.toarray()[2].nonzero()[0].tolist() == [2, 5, 18]
    for text, rows in (
        ('{"a": [1, 1, 0], "b": []}', [[1, 1], [0, 0]]),
        ('{"b": [2, 0.5], "a": [1, -1]}', [[1, -1], [2, 0.5]]),
    ):
        features = load_dataset(saved("a,b\nb,a\n"), features=saved(text, "tags.json")).features
        assert sp.csr_matrix(features).toarray().tolist() == rows
    with pytest.raises(InputError, match="kind=features"):
        load_dataset("tags.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[0], [1]]", "must map each id"),
        ('{"0": ["red"]}', "'0' has"),
        ('{"0": [1], "0": [2]}', "twice"),
        ('{"0": [1], "1": [2, -1]}', "whole numbers from 0"),
        ('{"0": [1000000000000], "1": []}', "whole numbers from 0"),
        ('{"0": [NaN]}', "NaN"),
        ('{"0": [1]', "cannot read"),
    ],
)
def test_broken_json(text, message):
    with pytest.raises(InputError, match=message):
        load_dataset(saved(EDGES), features=saved(text, "tags.json"))
