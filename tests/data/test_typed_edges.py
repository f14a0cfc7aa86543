"""Edge lists with relations, signs, direction and several kinds of node."""

from collections import Counter
from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dglgcl import InputError, load_dataset
from tests.data.listed import PAIRS, both_ways, listed_edges, saved

pytestmark = pytest.mark.usefixtures("in_a_folder")
seeded = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], derandomize=True, max_examples=30)

LITERAL = {"relation": "none", "bipartite": "no", "directed": "no"}
RATED = [(user, item) for user in range(1, 9) for item in range(1, 13) if (2 * user + item) % 5 < 2]
TRIPLES = [
    ("carp", "avoids", "reed"),
    ("carp", "eats", "frog"),
    ("frog", "eats", "carp"),
    ("frog", "avoids", "otter"),
    ("gnat", "hides_in", "reed"),
    ("otter", "eats", "frog"),
]
TYPED = Counter((head, tail, relation, 1) for head, relation, tail in TRIPLES)


def text_of(rows, separator=",", top=""):
    return top + "".join(separator.join(map(str, row)) + "\n" for row in rows)


def ratings(separator, top="", width=4):
    rows = [(*pair, 1 + n % 5, 1_600_000_000 + 977 * n)[:width] for n, pair in enumerate(RATED)]
    return saved(text_of(rows, separator, top))


def assert_rated(data, first, second):
    assert Counter(data.node_types) == {first: 8, second: 12}
    assert {edge[:2] for edge in listed_edges(data)} == both_ways((f"{first}:{u}", f"{second}:{i}") for u, i in RATED)


@pytest.mark.parametrize(
    ("header", "types"),
    [
        ("user_id,item_id", ("user", "item")),
        ("userId,movieId", ("user", "movie")),
        ("customer,product", ("customer", "product")),
        ("Author ID,Paper ID", ("author", "paper")),
        ("userid,tags", ("user", "tags")),
    ],
)
def test_a_header_that_names_two_kinds_keeps_them_apart(header, types):
    data = load_dataset(ratings(",", f"{header},rating,timestamp\n"))
    assert_rated(data, *types)
    assert f"node types: {types[0]} (8), {types[1]} (12); undirected" in data.notes[0]
    assert load_dataset("edges.csv", read={"bipartite": "no"}).num_rows == 12


@pytest.mark.parametrize(
    "header",
    ["user_id,friend_id", "follower,followee", "source,target", "protein1,protein2", "a,b", "citing_paper,cited_paper"],
)
def test_a_header_that_names_one_kind(header):
    data = load_dataset(ratings(",", f"{header}\n", 2))
    assert data.node_types is None and data.node_ids.tolist() == [*range(1, 13)]


@pytest.mark.parametrize(
    ("separator", "top", "width", "types"),
    [
        ("\t", "", 4, ("source", "target")),
        ("::", "", 4, ("source", "target")),
        (" ", "", 3, ("source", "target")),
        (",", "bee,flower\n", 2, ("bee", "flower")),
    ],
)
def test_ids_that_might_merge_are_a_question(separator, top, width, types):
    with pytest.raises(InputError, match="bipartite=yes or --read bipartite=no"):
        load_dataset(ratings(separator, top, width))
    assert_rated(load_dataset("edges.csv", read={"bipartite": "yes"}), *types)
    assert load_dataset("edges.csv", read={"bipartite": "no"}).num_rows == 12


@seeded
@given(st.lists(st.tuples(st.integers(2, 30), st.integers(2, 30), st.integers(1, 5)), min_size=1), st.booleans())
def test_an_ordinary_list_is_no_question(rows, weighted):
    rows = [(40, 41, 1), (40, 42, 2), (41, 42, 3), *(row for row in rows if row[0] != row[1])]
    data = load_dataset(saved(text_of((row[: 2 + weighted] for row in rows), " ")))
    assert {edge[:3] for edge in listed_edges(data)} == {
        (*pair, None) for pair in both_ways((str(u), str(v)) for u, v, _ in rows)
    }


@seeded
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 11), st.sampled_from("abc"), st.integers(0, 11))))
def test_ids_of_different_types_never_merge(rows):
    rows = [("a", 0, "b", 0), *rows]
    name = saved(text_of(((*row, "r") for row in rows), top="head_type,head,tail_type,tail,relation\n"))
    data = load_dataset(name)
    assert listed_edges(data) == Counter((f"{s}:{u}", f"{t}:{v}", "r", 1) for s, u, t, v in rows)
    assert [one[0] for one in data.node_ids] == data.node_types.tolist()


def test_types_and_ids_named_x_and_y():
    text = "relation,x_index,x_id,x_type,y_index,y_id,y_type\ntreats,0,7,drug,1,7,disease\n"
    assert listed_edges(load_dataset(saved(text))) == {("drug:7", "disease:7", "treats", 1): 1}


def test_konect():
    assert_rated(
        load_dataset(saved(text_of(RATED, " ", "% bip unweighted\n% 37 8 12\n"), "out.members")), "source", "target"
    )
    data = load_dataset(saved("% asym posweighted\n% 2 3 3\n1\t2\t3\t1600000000\n2\t3\t1\t1600000009\n", "out.mail"))
    assert listed_edges(data) == {("1", "2", "edge", 3): 1, ("2", "3", "edge", 1): 1}
    data = load_dataset(saved("% sym signed\n1 2 -1\n2 3 1\n", "out.tribes"))
    assert [edge[2] for edge in sorted(listed_edges(data))] == ["negative", "negative", "positive", "positive"]
    with pytest.raises(InputError, match=r"adds and removes.*weight=none"):
        load_dataset(saved("% asym dynamic\n1 2 +1 5\n1 2 -1 9\n", "out.links"))


@pytest.mark.parametrize(
    ("top", "order"),
    [
        ("", (0, 1, 2)),
        ("", (0, 2, 1)),
        ("head\trelation\ttail\n", (0, 1, 2)),
        ("subject\tpredicate\tobject\n", (0, 1, 2)),
        ("source\ttarget\ttype\n", (0, 2, 1)),
        ("Edge Type\tfrom\tto\n", (1, 0, 2)),
        ("protein1\tprotein2\tinteraction\n", (0, 2, 1)),
    ],
)
def test_triples(top, order):
    data = load_dataset(saved(text_of(([row[at] for at in order] for row in TRIPLES), "\t", top), "triples.txt"))
    assert listed_edges(data) == TYPED and data.num_rows == 5
    assert "avoids, eats, hides_in; directed" in data.notes[0]


def test_triples_of_numbered_entities_and_the_options():
    name = saved("001\t_hypernym\t002\n001\t_part\t003\n002\t_hypernym\t003\n003\t_hypernym\t001\n")
    assert listed_edges(load_dataset(name))["001", "003", "_part", 1] == 1
    assert load_dataset(name, read={"directed": "no"}).graph.num_edges() == 8
    name = saved("1 0 2\n2 1 3\n")
    assert {*listed_edges(load_dataset(name, read={"relation": 2}))} == {("1", "2", "0", 1), ("2", "3", "1", 1)}
    name = saved(text_of(TRIPLES, top="head,relation,tail\n"))
    data = load_dataset(name, read={"relation": "none"})
    assert {edge[:3] for edge in listed_edges(data)} == {(*pair, None) for pair in both_ways(t[::2] for t in TRIPLES)}


def test_a_middle_column_that_may_hold_nodes_is_a_question():
    name = saved("ann,likes,tea\nann,likes,jam\nbob,sells,rum\n")
    with pytest.raises(InputError, match="relation=2 or --read relation=3 or --read relation=none"):
        load_dataset(name)
    assert ("bob", "rum", "sells", 1) in listed_edges(load_dataset(name, read={"relation": 2}))


@pytest.mark.parametrize(
    "text",
    [
        "source,target,label\na,b,first\nb,c,second\nc,a,third\n",
        "Source,Target,Type\na,b,Undirected\nb,c,Undirected\nc,a,Undirected\n",
        "a,b,2020-01-01\nb,c,2020-01-01\nc,a,2020-01-01\n",
        "a,b,5 Jan 2020\nb,c,5 Jan 2020\nc,a,5 Jan 2020\n",
        "a,b,1700000000\nb,c,1700000977\nc,a,1700001954\n",
        "a,b,1700000000123\nb,c,1700000977123\nc,a,1700001954123\n",
        "a,b,20200101\nb,c,20211231\nc,a,20200101\n",
        "source,target,rating\na,b,1\nb,c,5\nc,a,2\n",
    ],
)
def test_third_columns_that_are_neither_relations_nor_weights(text):
    assert {*listed_edges(load_dataset(saved(text)))} == {(*pair, None, 1) for pair in both_ways(["ab", "bc", "ca"])}


@pytest.mark.parametrize(
    "text",
    [
        "source,target,rating\n1,2,-10\n2,3,4\n3,1,0\n",
        "source,target,weight,sign\n1,2,10,-1\n2,3,4,1\n3,1,0,1\n",
        "# Signed\n# FromNodeId\tToNodeId\tSign\n1\t2\t-10\n2\t3\t4\n",
        "1,2,-10,1289241911.72836\n2,3,4,1289241941.53378\n1,3,0,1289243140.39049\n",
    ],
)
def test_signs_are_relations(text):
    assert {*listed_edges(load_dataset(saved(text)))} == {("1", "2", "negative", 10), ("2", "3", "positive", 4)}


def test_negative_weights_without_relations():
    name = saved("from,to,w\n\na,b,1\nb,c,-1\n")
    with pytest.raises(InputError, match=r"line 4: .*weight=none"):
        load_dataset(name, read={"relation": "none"})
    assert load_dataset(name, read={"weight": "none"}).graph.num_edges() == 4


@pytest.mark.parametrize("negative", ["\u22123", "(3)", "3-"])
def test_signs_in_other_forms_are_not_passed_over(negative):
    with pytest.raises(InputError, match=r"line 3: .* is no finite number"):
        load_dataset(saved(f"source,target,rating\n1,2,4\n2,3,{negative}\n"))


def test_two_kinds_after_other_columns():
    rows = ((1_600_000_000 + n, 5, *pair) for n, pair in enumerate(RATED))
    assert_rated(load_dataset(saved(text_of(rows, top="timestamp,rating,user_id,item_id\n"))), "user", "item")


def test_direction():
    assert "directed=yes" in load_dataset(saved("1,2\n2,1\n2,3\n")).notes[0]
    assert "directed=yes" not in load_dataset(saved("1,2\n2,1\n")).notes[0]
    for text, read in (("1,2\n", {"directed": "yes"}), ("Source,Target,Type\n1,2,Directed\n", {})):
        assert listed_edges(load_dataset(saved(text), read=read)) == {("1", "2", "edge", 1): 1}


def test_three_options_turn_every_guess_off():
    assert load_dataset(saved(text_of(TRIPLES, "\t")), read=LITERAL).num_rows == 7
    assert load_dataset(ratings(",", "user_id,item_id,rating,timestamp\n"), read=LITERAL).num_rows == 12
    data = load_dataset(saved("% asym\n1 2 1700000000\n2 3 1700000000\n"), read=LITERAL)
    assert {edge[2:] for edge in listed_edges(data)} == {(None, 1.7e9)}
    assert load_dataset(saved("id,a,type\nx,0.5,1\ny,1.5,1\n"), read=LITERAL).graph is None


def test_double_colons_in_ids_do_not_separate():
    data = load_dataset(saved("fe80::1 fe80::2\nfe80::2 fe80::3\n"))
    assert data.node_ids.tolist() == ["fe80::1", "fe80::2", "fe80::3"]


def test_parquet_with_categories():
    frame = pd.DataFrame(TRIPLES, columns=["head", "relation", "tail"]).astype({"relation": "category"})
    frame.to_parquet("edges.parquet")
    assert listed_edges(load_dataset("edges.parquet")) == TYPED


@pytest.mark.parametrize("data", [False, True])
def test_ids_that_are_tuples(data):
    import networkx as nx

    nx.write_edgelist(grid := nx.grid_2d_graph(3, 3), "grid.edgelist", data=data)
    saved(Path("grid.edgelist").read_text().replace("\n", " \n", 3), "grid.edgelist")
    assert {edge[:2] for edge in listed_edges(load_dataset("grid.edgelist"))} == both_ways(
        (str(u), str(v)) for u, v in grid.edges
    )


NEIGHBOURS = {u: [int(b) for a, b in sorted(both_ways(PAIRS)) if a == str(u)] for u in range(13)}


@pytest.mark.parametrize(
    "line",
    [
        lambda u, others: " ".join(map(str, [u, *others])),
        lambda u, others: ",".join(map(str, [u, *others])),
        lambda u, others: f"{u}: {others}",
        lambda u, others: f"{u}\t{' '.join(map(str, others))}",
    ],
)
def test_adjacency_lists(line):
    text = "# made up\n" + "".join(line(*row) + "\n" for row in NEIGHBOURS.items())
    for data in (load_dataset(saved(text, "neighbors.adjlist")), load_dataset(saved(text), read={"kind": "adjacency"})):
        assert {edge[:2] for edge in listed_edges(data)} == both_ways(PAIRS) and data.num_rows == 13


def test_adjacency_lists_of_names_and_sif():
    data = load_dataset(saved("node,neighbours\nDora Lee,Bob,Cy\nBob,Cy\nZed\n", "x.adjlist"))
    assert data.node_ids.tolist() == ["Bob", "Cy", "Dora Lee", "Zed"] and data.graph.num_edges() == 6
    data = load_dataset(saved("a pp b c\nb pd c\nd\n", "x.sif"))
    assert {*listed_edges(data)} == {
        ("a", "b", "pp", 1),
        ("a", "c", "pp", 1),
        ("b", "c", "pd", 1),
    } and data.num_rows == 4
    with pytest.raises(InputError, match="line 2: a row needs"):
        load_dataset(saved("a pp b\nb c\n", "x.sif"))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (text_of(([u, *others] for u, others in NEIGHBOURS.items()), " "), 1),
        (text_of(((n, n + 1) for n in range(1, 3000)), " ") + "3000 1 5 9 12\n", 3000),
        ("a b c d\nb a\nc a d b\nd a\n", 2),
    ],
    ids=["neighbours", "late", "names"],
)
def test_rows_of_many_lengths_get_advice_that_loses_nothing(text, line):
    with pytest.raises(InputError, match=rf"line {line}: .*; add --read kind=adjacency") as refusal:
        load_dataset(saved(text))
    assert "skip=" not in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_matrix_may_be_bipartite_or_directed():
    matrix = sp.coo_array((np.ones(len(RATED)), tuple(np.array(RATED).T - 1)))
    scipy.io.mmwrite("x.mtx", matrix)
    assert_rated(load_dataset("x.mtx", read={"bipartite": "yes"}), "row", "column")
    with pytest.raises(InputError, match="bipartite=yes"):
        load_dataset("x.mtx", read={"kind": "edges"})
    np.save("x.npy", np.array([[0, 1], [1, 2], [0, 2]]))
    assert load_dataset("x.npy", read={"directed": "yes"}).graph.num_edges() == 3
    assert load_dataset("x.npy", read={"bipartite": "yes"}).num_rows == 5


def test_a_dgl_file_keeps_its_types():
    graph = dgl.heterograph({("user", "buys", "item"): ([0, 1], [0, 2]), ("user", "knows", "user"): ([0], [1])})
    dgl.save_graphs("flat.dgl", dgl.to_homogeneous(graph))
    graph.nodes["user"].data.update(feat=torch.eye(2), label=torch.tensor([1, 0]))
    for part, mask in (("train", [True, False]), ("val", [False, False]), ("test", [False, True])):
        graph.nodes["user"].data[f"{part}_mask"] = torch.tensor(mask)
    dgl.save_graphs("graph.dgl", graph)
    data = load_dataset(Path("graph.dgl"))
    assert {edge[:3] for edge in listed_edges(data)} == {
        ("user:0", "item:0", "buys"),
        ("user:1", "item:2", "buys"),
        ("user:0", "user:1", "knows"),
    }
    assert data.labels.tolist() == [-1, -1, -1, 1, 0] and data.split.test.tolist() == [4] and len(data.features) == 5
    assert ("1:1", "0:2", "0", 1) in listed_edges(load_dataset("flat.dgl"))
    assert load_dataset("flat.dgl", read=LITERAL).graph.num_edges() == 6
