import os
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

import dglgcl
from dglgcl import InputError
from dglgcl._inputs import TableEncoder, as_table, kind_of
from dglgcl._inputs.columns.kinds import is_day_first, seconds
from dglgcl._utils.devices import CPU
from tests.support import close, communities, seeds

TOPICS = [
    ["cat", "dog", "horse", "sheep", "goat"],
    ["red", "green", "blue", "pink", "grey"],
    ["oak", "elm", "ash", "fir", "yew"],
]


def people(size=60, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(size) % 3
    return pd.DataFrame(
        {
            "about": [" ".join(rng.choice(TOPICS[label], 5)) for label in labels],
            "city": rng.choice(["Oslo", "New York", "Lima"], size),
            "joined": (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, size), "D")).strftime(
                "%Y-%m-%d"
            ),
            "age": np.where(np.arange(size) % 7 == 0, np.nan, rng.normal(40, 9, size).round()),
            "email": [f"p{n}@example.org" for n in range(size)],
            "customer_id": rng.permutation(size) + 1000,
        }
    )


def encode(frame, fitted_on=None):
    return TableEncoder.fitted(as_table(frame if fitted_on is None else fitted_on), None, CPU)(as_table(frame), CPU)


def test_each_column_gets_its_kind():
    table = as_table(people().assign(label=1, shop_id=np.arange(60) % 4, nothing=None, when=pd.Timestamp("2020-02-03")))
    kinds = [kind_of(field, column) for field, column in zip(table.schema, table.columns, strict=True)]
    assert kinds == ["text", "categories", "dates", "numbers", "ids", "ids", "labels", "categories", "empty", "dates"]


def test_text_is_scikit_learns_tfidf_and_svd():
    texts = people()[["about"]]
    theirs = TruncatedSVD(15, algorithm="randomized").fit_transform(
        TfidfVectorizer(sublinear_tf=True).fit_transform(texts.about)
    )
    theirs = torch.tensor(theirs - theirs.mean(0))
    theirs, ours = theirs / theirs.square().sum(1).mean().sqrt(), encode(texts)
    close(ours @ ours.T, theirs @ theirs.T, 0.01)


@given(seeds)
def test_rows_are_encoded_alone_and_whatever_the_order_of_the_columns(seed):
    frame = people(40, seed)
    whole = encode(frame)
    assert whole.square().sum(1).mean() == pytest.approx(1, abs=0.2)
    close(encode(frame.iloc[5:8, ::-1], frame), whole[5:8])


def test_what_is_unseen_or_empty_says_nothing():
    frame = people()
    new = pd.DataFrame({"about": ["zebra", None], "city": ["Rome", " "], "joined": ["soon", None], "age": np.nan})
    assert not encode(new, frame).any()
    close(
        encode(frame.assign(about=frame.about.str.upper() + " zebra", city=frame.city.str.lower()), frame),
        encode(frame),
    )


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M", "%Y/%m/%dT%H:%M", "%m/%d/%Y %I:%M:%S %p"]
)
def test_dates_as_people_write_them(form):
    times = pd.date_range("1969-12-20", periods=40, freq="31h")
    column = pa.chunked_array([list(times.strftime(form))])
    assert np.array_equal(seconds(column, is_day_first(column)), (times - pd.Timestamp(0)).total_seconds())


def test_text_without_spaces_is_cut_into_characters():
    rows = encode(pd.DataFrame({"title": ["猫和狗", "狗和猫马", "红色绿色", "绿色蓝色"]}))
    assert (rows @ rows.T).fill_diagonal_(-9).argmax(1).tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize("method", [dglgcl.SAIL, dglgcl.SUBLIME, dglgcl.FTGCL, dglgcl.AutoGCL, dglgcl.Propagation])
def test_a_saved_model_encodes_a_table_as_the_fitted_one(method, tmp_path):
    graph, frame = communities()[0], people()
    model = method(epochs=2, out_dim=16).fit(graph, frame)
    assert model.columns_.kinds == {"age": "numbers", "about": "text", "city": "categories", "joined": "dates"}
    model.save(tmp_path / "model")
    assert torch.equal(dglgcl.load(tmp_path / "model").embed(graph, frame), model.embed(graph, frame))
    with pytest.raises(InputError, match="lack the column 'city'"):
        model.embed(graph, frame.drop(columns="city"))


def test_transform_takes_new_rows_of_text():
    model = dglgcl.Propagation(k=5).fit(None, frame := people()[["about"]])
    near = model.transform(pd.DataFrame({"about": ["oak elm"]})) @ model.transform(frame).T
    assert near.argmax() % 3 == 2


def test_a_table_without_features_is_refused():
    with pytest.raises(InputError, match="no column can be a feature"):
        dglgcl.SAIL().fit(communities()[0], people()[["email", "customer_id"]])


@pytest.fixture
def files(cli):
    graph, _, labels = communities()
    pd.DataFrame(np.stack(graph.edges(), 1), columns=["source", "target"]).to_csv("edges.csv", index=False)
    people().assign(category=labels.numpy() + 5).rename_axis("id").to_csv("nodes.csv")
    pd.DataFrame({"label": np.array(["a", "b", "c"])[labels]}).rename_axis("id").to_csv("labels.csv")


def test_the_command_says_what_each_column_became(cli, files):
    printed, error = cli("train sail edges.csv --features nodes.csv --labels labels.csv --epochs 2 --out run")
    assert error is None
    assert "'age' as numbers; 'about' as text; 'city' as categories; 'joined' as dates" in printed
    assert "not features: 'email', 'customer_id', 'category'" in printed  # The last is the labels by other names.
    assert dglgcl.open_run("run").metrics["scores"]["probe"]["trained"]["test"] > 80
    assert cli("evaluate run")[1] is None and cli("embed run edges.csv --features nodes.csv --out again.npy")[1] is None
    assert np.array_equal(np.load("again.npy"), np.load("run/embeddings.npy"))


def test_a_model_of_numbers_reads_only_those(cli, files):
    options = "edges.csv --features nodes.csv --read features.missing=zero"
    assert cli(f"train sail {options} --read features.text=none --epochs 2 --out run")[1] is None
    assert dglgcl.load("run").feature_names_ == ("age", "customer_id", "category")
    assert cli(f"embed run {options} --out again.npy")[1] is None
    assert np.array_equal(np.load("again.npy"), np.load("run/embeddings.npy"))


def test_a_table_of_text_alone_gets_a_graph(cli):
    people()[["about"]].assign(label=np.arange(60) % 3).rename_axis("name").rename(lambda n: f"p{n}").to_csv("t.csv")
    assert cli("train sublime t.csv --epochs 2 --out run")[1] is None
    assert dglgcl.open_run("run").node_ids[1] == "p1"


def test_a_text_model_needs_text_and_its_extra(cli, files, monkeypatch):
    assert "no column of the features is text" in cli("train sail edges.csv --text-model any --out run")[1]
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "dglgcl[text]" in cli("train sail edges.csv --features nodes.csv --text-model any --out run")[1]


@pytest.mark.skipif(not os.environ.get("DGLGCL_TEST_TEXT_MODEL"), reason="downloads a model")
def test_a_text_model_knows_words_that_the_table_lacks(tmp_path):
    model = dglgcl.Propagation(k=5, text_model="sentence-transformers/all-MiniLM-L6-v2")
    model.fit(None, frame := people()[["about"]]).save(tmp_path / "model")
    new = pd.DataFrame({"about": ["a cow and a pig", "yellow and purple", "birch and pine trees"]})
    rows = dglgcl.load(tmp_path / "model").embed(None, pd.concat([frame, new], ignore_index=True))
    assert ((rows[60:] @ rows[:60].T).argmax(1) % 3).tolist() == [0, 1, 2]


def test_a_flag_that_is_set_or_empty_is_a_feature():
    rows = encode(pd.DataFrame({"essential": ["yes", None, "", "Yes"], "constant": "a"}))
    assert rows.tolist() == [[1], [0], [0], [1]]


def test_numbers_that_pandas_read_as_text_are_numbers():
    frame = people()[["age", "city"]]
    typed = frame.assign(age=["" if np.isnan(age) else str(age) for age in frame.age])
    close(encode(typed), encode(frame))
    others = as_table(pd.DataFrame({"zip": ["007", "120"] * 5, "Unnamed: 0": range(10)}))
    assert list(map(kind_of, others.schema, others.columns)) == ["categories", "ids"]


def test_a_zero_date_is_none():
    assert np.isnan(seconds(pa.chunked_array([["0000-00-00", "2020-01-01", None]]), True)).tolist() == [1, 0, 1]


def test_empty_cells_do_not_make_numbers_look_like_counts():
    users, items = (pd.DataFrame(np.random.default_rng(0).normal(9, 1, (30, 40))).add_prefix(one) for one in "ui")
    assert TableEncoder.fitted(as_table(pd.concat([users, items])), None, CPU).blocks[0].block.scaling == "standard"


@pytest.mark.parametrize("values", [np.arange(60) % 3, np.arange(60) * 0.1])
def test_a_renamed_copy_of_the_labels_is_no_feature_though_it_has_gaps(files, values):
    people()[["age"]].assign(copy=np.where(np.arange(60) == 7, np.nan, values)).rename_axis("id").to_csv("nodes.csv")
    pd.DataFrame({"label": values}).rename_axis("id").to_csv("labels.csv")
    assert dglgcl.load_dataset("edges.csv", features="nodes.csv", labels="labels.csv").feature_names == ("age",)


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_a_few_giants_do_not_flatten_a_column(unit):
    logarithms = np.random.default_rng(0).normal(0, 2.5, 500)
    rows = encode(pd.DataFrame({"bytes": unit * np.exp(logarithms), "plain": logarithms}))
    assert np.corrcoef(rows.T)[0, 1] > 0.85 and np.corrcoef(rows[:, 1], logarithms)[0, 1] == pytest.approx(1)


def test_a_model_without_names_reads_every_column_of_numbers(files):
    graph, frame = communities()[0], people()[["about", "customer_id"]].assign(height=np.arange(60.0) % 9)
    frame.rename_axis("id").to_csv("nodes.csv")
    model = dglgcl.Propagation().fit(graph, rows := frame.drop(columns="about").to_numpy())
    data = dglgcl.load_dataset("edges.csv", features="nodes.csv")
    close(model.embed(graph, data.features), model.embed(graph, rows))
