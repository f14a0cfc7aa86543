"""Columns are matched by name, and rows by id."""

from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dglgcl
from dglgcl import InputError
from dglgcl.data import Dataset
from dglgcl.methods import METHODS
from tests.support import collection, communities

GRAPH, X, LABELS = communities()
COLUMNS = [f"c{number}" for number in range(X.shape[1])]


def named(ids):
    ids = np.array(ids)
    edges = pd.DataFrame(ids[np.stack(GRAPH.edges(), 1)], columns=["source", "target"])
    return dglgcl.from_dataframe(edges, nodes=ids), pd.DataFrame(X.numpy(), ids, COLUMNS)


@pytest.fixture(scope="module")
def fitted():
    graph, table = named([f"n{number}" for number in range(60)])
    return graph, table, (model := dglgcl.Propagation(device="cpu").fit(graph, table)), model.embed(graph, table)


@given(rows=st.permutations(range(60)), columns=st.permutations(COLUMNS))
def test_any_order_of_rows_and_columns_gives_the_same(fitted, rows, columns):
    graph, table, model, expected = fitted
    assert torch.equal(model.embed(graph, table.iloc[rows][columns]), expected)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("first", [0, 1])
def test_every_method_matches_and_saves_its_schema(name, first, tmp_path):
    graph, table = named(range(first, first + 60))
    shuffled, settings = table.sample(frac=1, random_state=0), {} if name == "propagation" else {"epochs": 1}
    expected = METHODS[name](**settings).fit(graph, X).embed(graph, X)
    METHODS[name](**settings).fit(graph, shuffled).save(tmp_path / "model")
    model = dglgcl.load(tmp_path / "model")
    assert torch.equal(model.embed(graph, shuffled[COLUMNS[::-1]]), expected)
    assert torch.allclose(model.embed(graph, X, ids=[7, "60" if first else "59"]), expected[[7 - first, 59]], atol=1e-5)


def test_what_is_missing_or_extra_is_named(fitted):
    graph, table, model, _ = fitted
    for features, options, message in (
        (table.rename(columns={"c1": "age"}), {}, "missing: 'c1'; extra: 'age'"),
        (table.rename(index={"n5": "zed"}), {}, "missing: 'n5'; extra: 'zed'"),
        (table.rename(index={"n5": "n6"}), {}, "more than one row for the id 'n6'"),
        (table, {"ids": ["n1", "nobody"]}, "no row with the id 'nobody'"),
        (table, {"ids": "n1"}, "list of ids"),
        (table, {"ids": ["n1"], "nodes": [1]}, "not both"),
    ):
        with pytest.raises(InputError, match=message):
            model.embed(graph, features, **options)


def test_without_names_or_ids_the_order_counts_and_a_doubt_is_refused(fitted):
    graph, table, model, expected = fitted
    for one, features in ((graph, X), (graph, pd.DataFrame(X.numpy())), (GRAPH, table)):
        assert torch.equal(model.embed(one, features), expected)
    shuffled = table.reset_index(drop=True).sample(frac=1, random_state=0)
    for one, features in (
        (GRAPH, shuffled.rename_axis("id")),
        (named(range(59, -1, -1))[0], table.reset_index(drop=True)),
    ):
        with pytest.raises(InputError, match="in order, or by its index"):
            model.embed(one, features)
    assert torch.equal(model.embed(GRAPH, shuffled.sort_index()), expected)
    assert torch.equal(model.embed(graph, pa.table(table[COLUMNS[::-1]].reset_index(drop=True))), expected)
    assert dglgcl.knn_graph(shuffled, 3).node_ids.tolist() == shuffled.index.tolist()
    assert dglgcl.Propagation().fit(graph, table).fit(graph, table.add_prefix("new")).feature_names_[0] == "newc0"


def test_files_are_matched_in_python_and_by_the_command(fitted, cli):
    graph, table, _, _ = fitted
    dglgcl.export_graph(graph, "edges.csv", graph.node_ids)
    table.to_csv("x.csv", index_label="id")
    table[COLUMNS[::-1]][::-1].to_csv("reversed.csv", index_label="id")
    cli("train propagation edges.csv --features x.csv --out run")
    assert cli("embed run edges.csv --features reversed.csv --out z.npy")[1] is None
    expected, data = np.load("run/embeddings.npy"), dglgcl.load_dataset("edges.csv", features="reversed.csv")
    torch.save(alone := dglgcl.load_dataset("reversed.csv").features, "x.pt")
    for features in (data.features, alone, torch.load("x.pt")):
        assert np.array_equal(dglgcl.load("run").embed(data.graph, features), expected)
    data.graph.ndata["feat"], model = data.features, dglgcl.load("run")
    assert np.array_equal(np.load("z.npy"), expected) and np.array_equal(model.embed(data.graph), expected)
    assert np.allclose(model.embed(graph, data.features, ids=data.node_ids), expected, atol=1e-5)
    Path("x.csv").write_text(Path("x.csv").read_text().replace("c0", "other"))
    assert "missing: 'c0'; extra: 'other'" in cli("embed run edges.csv --features x.csv --out y.npy")[1]


def test_scores_fine_tuning_and_collections_match_too(fitted):
    graph, table, model, _ = fitted
    mixed = table.sample(frac=1, random_state=0)
    plain, shuffled = (Dataset("toy", graph, features, LABELS) for features in (table, mixed))
    assert dglgcl.evaluate_links(model, plain) == dglgcl.evaluate_links(model, shuffled)
    tuned = dglgcl.finetune(dglgcl.StructuralPretraining(epochs=0).fit(graph), shuffled, epochs=2)
    assert torch.equal(tuned.predict(graph, table), tuned.predict(graph, mixed[COLUMNS[::-1]]))
    graphs = dgl.batch(collection(4)[0])
    atoms = pd.DataFrame(graphs.ndata["feat"].numpy(), columns=["a", "b", "c"])
    model = dglgcl.AutoGCL(epochs=0).fit(graphs, atoms)
    assert torch.equal(model.embed(graphs, atoms), model.embed(graphs, atoms[["c", "a", "b"]]))
