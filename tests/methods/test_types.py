import dgl
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from torch_geometric.data import HeteroData

import dglgcl
from dglgcl import InputError
from dglgcl._graph import relations_of, set_relations, to_adjacency
from dglgcl._inputs import Types, flattened
from dglgcl._inputs.types import MOST_PATHS, MOST_RELATIONS
from dglgcl.data import Dataset
from dglgcl.encoders import along
from dglgcl.evaluation import Task, probe_score, split_edges
from dglgcl.methods.sublime.relations import RelationWeights
from tests.support import close, randn, same_values_and_gradients, seeds

METHODS = [dglgcl.SAIL, dglgcl.SUBLIME, dglgcl.FTGCL, dglgcl.AutoGCL, dglgcl.Propagation]


def typed(size=30, edges=90, relations=3, seed=0):
    rng = np.random.default_rng(seed)
    graph = dgl.graph(tuple(torch.tensor(rng.integers(size, size=(2, edges)))), num_nodes=size)
    set_relations(graph, torch.tensor(rng.integers(relations, size=edges)), [f"r{n}" for n in range(relations)])
    return graph


def dense(graph, schema):
    """[r, i, j] counts the edges of the schema's relation r from i to j."""
    numbers, names = relations_of(graph)
    counts = torch.zeros(len(names), graph.num_nodes(), graph.num_nodes(), dtype=torch.float64)
    counts.index_put_((numbers, *graph.edges()), torch.ones(len(numbers)).double(), accumulate=True)
    return counts[[names.index(name) for name in schema.relations]] * (1 - torch.eye(graph.num_nodes()))


@given(seeds)
def test_roles_and_paths_are_their_dense_formulas(seed):
    types, own = Types.of(graph := typed(seed=seed)), randn(30, 4, seed=seed)
    counts = dense(graph, schema := types.schema())
    close(types.roles(schema).to_dense(), torch.cat([counts.sum(2).T, counts.sum(1).T], 1).log1p())
    assert len(schema.paths) == 6
    for relation, against in schema.paths:
        steps = counts[relation].T if against else counts[relation]
        steps = steps / steps.sum(1, keepdim=True).clamp(min=1)
        expected = sum(steps.matrix_power(hops) for hops in range(1, 13)) @ own.double()
        nodes, path = types.path(types.relation_numbers(schema) == relation, against)
        close(torch.zeros_like(own).index_copy(0, nodes, along(own[nodes], path)), expected)


@given(seeds)
def test_relation_weights_and_their_gradients(seed):
    inputs = dglgcl.SAIL().inputs(graph := typed(edges=200, seed=seed), randn(30, 2))
    weights = RelationWeights(schema := inputs.types.schema())
    weights.logarithms.data = randn(3, seed=seed)
    precise = weights.logarithms.detach().double().requires_grad_()
    rarest = ((dense(graph, schema) > 0) * torch.arange(1, 4)[:, None, None]).amax(0)
    one_way = torch.nn.functional.pad(precise, (1, 0))[rarest.where(rarest > 0, rarest.T)]
    expected = ((one_way + one_way.T) / 2).exp()[inputs.graph.pattern.rows, inputs.graph.pattern.indices]
    same_values_and_gradients(weights(weights.of_entries(inputs)), [weights.logarithms], expected, [precise])


def test_an_inverse_relation_costs_no_second_path():
    chain = torch.arange(20), torch.arange(1, 21)
    graph = dgl.heterograph({("n", "above", "n"): chain, ("n", "below", "n"): chain[::-1]})
    assert Types.of(flattened(graph)[0]).schema().paths == [[0, 0], [0, 1]]


def test_thousands_of_relations_give_a_bounded_model():
    model = dglgcl.Propagation().fit(graph := typed(500, 20_000, 6000), x := randn(500, 4))
    assert len(model.types_.relations) == MOST_RELATIONS and len(model.types_.paths) <= MOST_PATHS
    assert model.embed(graph, x).isfinite().all() and model.network_.readout.projection.shape[0] < 400


def two_relations(size=400):
    """Friends share a class. Rivals, who are as many, never do; so together the edges say nothing."""
    rng, labels = np.random.default_rng(0), torch.arange(size) % 2
    sources = rng.integers(size, size=10 * size)
    rival = np.arange(len(sources)) % 2
    targets = rng.integers(size // 2, size=len(sources)) * 2 + (sources + rival) % 2
    edges = pd.DataFrame({"source": sources, "target": targets, "kind": np.where(rival, "rival", "friend")})
    return edges, randn(size, 8) + 0.3 * labels[:, None], labels


@pytest.mark.parametrize("method", METHODS)
def test_relations_help_every_method_and_are_saved(method, tmp_path):
    edges, x, labels = two_relations()
    scores = {}
    for relation in (None, "kind"):
        graph = dglgcl.from_dataframe(edges, relation=relation)
        vectors = (model := method(epochs=2, out_dim=32).fit(graph, x)).embed(graph, x)
        scores[relation] = probe_score(vectors, Task(Dataset("rivals", graph, x, labels))).test()
    assert scores["kind"] > scores[None] + 15
    model.save(tmp_path / "model")
    loaded = dglgcl.load(tmp_path / "model")
    assert torch.equal(loaded.embed(graph, x), vectors)
    close(loaded.embed(graph, x, nodes=[3, 9]), vectors[[3, 9]])
    with pytest.raises(InputError, match="fitted with relations"):
        loaded.embed(dglgcl.from_dataframe(edges), x)


def test_relations_go_by_name_and_a_new_one_is_only_an_edge():
    edges, x, _ = two_relations()
    model = dglgcl.Propagation().fit(graph := dglgcl.from_dataframe(edges, relation="kind"), x)
    more = pd.concat([edges, edges[:1].assign(kind="ally")])  # It sorts first, and joins no new pair.
    close(model.embed(dglgcl.from_dataframe(more, relation="kind"), x), model.embed(graph, x))


@pytest.mark.parametrize("batch_size", [None, 100])
def test_sublime_learns_a_weight_for_each_relation(batch_size):
    edges, x, _ = two_relations()
    model = dglgcl.SUBLIME(batch_size=batch_size, steps=12).fit(dglgcl.from_dataframe(edges, relation="kind"), x)
    weights = model.relation_weights_
    assert weights.keys() == {"friend", "rival"} and len({1, *weights.values()}) == 3
    learned = to_adjacency(model.learned_graph_).to_dense()
    close(learned, learned.T)


def test_direction_tells_sources_from_sinks():
    rng, labels = np.random.default_rng(0), torch.arange(300) % 2
    ends = rng.integers(300, size=(2, 3000))
    edges = pd.DataFrame({"source": np.where(ends[0] % 2, *ends), "target": np.where(ends[0] % 2, *ends[::-1]), "r": 0})
    scores = []
    for relation in (None, "r"):
        graph = dglgcl.from_dataframe(edges, relation=relation)
        vectors = dglgcl.Propagation().fit(graph, x := randn(300, 4)).embed(graph, x)
        scores.append(probe_score(vectors, Task(Dataset("flow", graph, x, labels))).test())
    assert scores[0] < 65 < 90 < scores[1]


def shop():
    rng = np.random.default_rng(0)
    buys = torch.tensor(np.stack([rng.integers(30, size=120), rng.integers(20, size=120)]))
    data = HeteroData()
    data["user"].num_nodes, data["item"].x, data["tag"].x = 30, randn(20, 5), randn(4, 2)
    data["user", "buys", "item"].edge_index = buys
    data["item", "has", "tag"].edge_index = torch.stack([torch.arange(20), torch.arange(20) % 4])
    return data


@pytest.mark.parametrize("method", [*METHODS, dglgcl.StructuralPretraining])
def test_heterographs_of_dgl_and_pyg_give_the_same(method):
    data, graph = shop(), dglgcl.from_pyg(shop())
    model = method(epochs=2, out_dim=16).fit(data)
    vectors = model.embed(graph)
    assert vectors.shape == (54, 16) and torch.equal(vectors, method(epochs=2, out_dim=16).fit(graph).embed(data))
    close(model.embed(graph, ids=["user:3", "item:3"]), vectors[[27, 3]])
    if method.reads_features:
        assert torch.equal(model.embed(graph, {"item": data["item"].x, "tag": data["tag"].x}), vectors)
        assert model.settings_.proximity_dim > 0  # The users have no features.


def test_features_must_fit_their_type():
    graph = dglgcl.from_pyg(shop())
    with pytest.raises(InputError, match="'item' have 3 rows, but it has 20"):
        dglgcl.SAIL().fit(graph, {"item": randn(3, 2)})
    with pytest.raises(InputError, match="features for 'items'"):
        dglgcl.SAIL().fit(graph, {"items": randn(20, 2)})
    with pytest.raises(InputError, match="features for 'users'"):
        dglgcl.SAIL().fit(dgl.heterograph({("user", "knows", "user"): ([0], [1])}), {"users": randn(2, 2)})
    with pytest.raises(InputError, match="in order, or by its index"):
        dglgcl.SAIL().fit(graph, {"item": pd.DataFrame({"price": range(20)})[::-1]})
    with pytest.raises(InputError, match="by type need a heterograph"):
        dglgcl.SAIL().fit(typed(), {"item": randn(30, 2)})


def test_a_data_set_takes_a_heterograph():
    features = {"item": pd.DataFrame({"colour": ["red", "blue"] * 10})}
    data = Dataset("shop", shop(), features, np.r_[np.arange(20) % 2, [-1] * 34], ([0, 1], [2, 3], range(4, 20)))
    model = dglgcl.Propagation().fit(shop(), features)
    assert torch.equal(model.embed(data.graph, data.features), model.embed(shop(), features))
    assert (data.node_ids[27], data.node_types[27]) == ("user:3", "user")
    assert dglgcl.evaluate(model, data)["probe"]["trained"]["test"] > 70


def test_a_data_frames_columns_of_types_keep_ids_apart():
    edges = pd.DataFrame({"source": 1, "target": [1, 2], "source_type": "user", "target_type": ["item", "user"]})
    data = Dataset("frame", graph := dglgcl.from_dataframe(edges), None)
    assert graph.node_ids.tolist() == ["item:1", "user:1", "user:2"]
    assert data.node_types.tolist() == ["item", "user", "user"]
    with pytest.raises(InputError, match="'7' has no edge, and no type"):
        dglgcl.from_dataframe(edges, nodes=[*graph.node_ids, "7"])


def test_held_out_links_leave_no_typed_edge_behind():
    split = split_edges(graph := typed(40, 300))
    left = to_adjacency(split.graph).to_dense()
    assert not left[tuple(split.test.ends)].any() and relations_of(split.graph)[1] == relations_of(graph)[1]


@pytest.fixture
def ratings(cli):
    rng = np.random.default_rng(0)
    rows = {"user_id": np.arange(200) % 20 + 1, "movie_id": rng.integers(1, 31, 200)}
    pd.DataFrame(rows).to_csv("ratings.csv", index=False)
    pd.DataFrame({"id": range(1, 21), "age": rng.normal(size=20)}).to_csv("users.csv", index=False)
    pd.DataFrame({"movie_id": range(1, 33), "genre": list("abcd") * 8}).to_csv("films.csv", index=False)


def test_each_type_has_its_own_table_and_exports_carry_the_type(cli, ratings):
    assert cli("train sublime ratings.csv --features users.csv --features films.csv --epochs 2 --out run")[1] is None
    run = dglgcl.open_run("run")
    assert run.model.columns_.kinds == {"user: age": "numbers", "movie: genre": "categories"}
    assert cli("export run --out v.csv")[1] is cli("export run --graph --out g.parquet")[1] is None
    assert cli("report run")[1] is None
    table = pd.read_csv("v.csv")
    assert table.groupby("type").id.agg(set).to_dict() == {"user": {*range(1, 21)}, "movie": {*range(1, 33)}}
    assert (table.type + ":" + table.id.astype(str)).tolist() == run.node_ids.tolist()
    assert {*pd.read_parquet("g.parquet").source_type} == {"user", "movie"}


def test_an_id_that_two_types_have_is_asked_about(cli, ratings):
    pd.read_csv("users.csv").to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=r"more than one type has the id .* features.type=user"):
        dglgcl.load_dataset("ratings.csv", features="table.csv")
    told = dglgcl.load_dataset("ratings.csv", features="table.csv", read={"features.type": "user"})
    assert np.array_equal(told.features["age"].is_valid(), told.node_types == "user")
    both = pd.DataFrame({"type": ["user"] * 20 + ["movie"] * 30, "id": [*range(1, 21), *range(1, 31)], "v": range(50)})
    both.to_csv("both.csv", index=False)
    data = dglgcl.load_dataset("ratings.csv", features="both.csv")
    assert data.features[list(data.node_ids).index("movie:3")].tolist() == [22]


def test_an_option_may_name_a_column_of_just_one_file(ratings):
    pd.read_csv("users.csv").assign(height=range(20)).to_csv("users.csv", index=False)
    files = {"data": "ratings.csv", "features": ["users.csv", "films.csv"]}
    assert dglgcl.load_dataset(**files, read={"features.ignore": "age"}).feature_names == (
        "user: height",
        "movie: genre",
    )
    with pytest.raises(InputError, match="no file of features has a column 'aeg'"):
        dglgcl.load_dataset(**files, read={"features.ignore": "aeg"})


def test_a_files_name_tells_a_type_only_by_a_whole_word(ratings):
    table = pd.read_csv("users.csv")
    table.to_csv("newUsers2024.csv", index=False)
    data = dglgcl.load_dataset("ratings.csv", features="newUsers2024.csv")
    assert np.array_equal(data.features["age"].is_valid(), data.node_types == "user")
    for name in ("movielens.csv", "users_and_movies.csv"):
        table.to_csv(name, index=False)
        with pytest.raises(InputError, match="more than one type has the id"):
            dglgcl.load_dataset("ratings.csv", features=name)
