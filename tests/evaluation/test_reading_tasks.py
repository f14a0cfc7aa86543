"""Amounts and several labels for a node, in each form that files have them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dglgcl import InputError, load_dataset

VISITS = [89658, 17265, 40674, 65577, 29208, 85724, 35347, 31326, 43003, 24602, 88915, 57087]
TAGS = [[0], [0, 2], [0, 1, 2], [3], [0, 1], [0, 2, 3], [3], [0, 2], [0, 2, 3], [2], [1, 3], [0, 2, 3]]


@pytest.fixture(autouse=True)
def ring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("".join(f"{n},{(n + 1) % 12}\n" for n in range(12)))


def read(text, **options):
    """The labels in this text or, if it is a file's name, in that file."""
    if "\n" in text:
        Path("y.csv").write_text(text)
    options = {f"labels.{name}": value for name, value in options.items()}
    return load_dataset("edges.csv", labels="y.csv" if "\n" in text else text, read=options)


def column(cells, header="id,label\n", separator=","):
    return header + "".join(f"{n}{separator}{cell}\n" for n, cell in enumerate(cells))


def flags(tags):
    return np.array([[label in own for label in range(4)] for own in tags], np.int64)


def tags_of(data):
    assert data.metric == "f1" and data.labels.dtype == torch.float32
    return [[int(data.class_names[at][-1]) for at in (row == 1).nonzero()[:, 0]] for row in data.labels]


def joined(tags, mark, prefix=""):
    return [mark.join(f"{prefix}{label}" for label in own) for own in tags]


def padded(tags):
    return [",".join([*map(str, own), "", ""][:3]) for own in tags]


FORMS = {
    "ragged": lambda tags: column(joined(tags, " "), "", " "),
    "ragged, with a header": lambda tags: column(joined(tags, ",", "t"), "# my tags\nid,labels\n"),
    "ragged, from a spreadsheet": lambda tags: column(padded(tags), ""),
    "rows": lambda tags: "id,label\n" + "".join(f"{n},{one}\n" for n, own in enumerate(tags) for one in own),
    "rows by label": lambda tags: "".join(f"{n},{k}\n" for k in range(4) for n, own in enumerate(tags) if k in own),
    "bars": lambda tags: column(joined(tags, "|", "t")),
    "semicolons": lambda tags: column(joined(tags, "; ", "t")),
    "commas": lambda tags: column([f'"{cell}"' for cell in joined(tags, ",", "t")]),
    "spaces": lambda tags: column(joined(tags, " "), "", "\t"),
    "pandas": lambda tags: pd.DataFrame({"tags": [[f"t{one}" for one in own] for own in tags]}).to_csv(),
    "flags": lambda tags: pd.DataFrame(flags(tags), columns=["t0", "t1", "t2", "t3"]).to_csv(index_label="id"),
    "booleans": lambda tags: pd.DataFrame(flags(tags) > 0, columns=["t0", "t1", "t2", "t3"]).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_several_labels_in_any_form(form):
    assert tags_of(read(FORMS[form](TAGS))) == TAGS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sets(st.integers(0, 3), min_size=1, max_size=3), min_size=12, max_size=12), st.sampled_from([*FORMS])
)
def test_once_the_task_is_named_no_labels_are_too_few_or_too_regular(sets, form):
    tags = [[0, 1], [2, 3], *map(sorted, sets[2:])]
    assert tags_of(read(FORMS[form](tags), task="multi-label")) == tags


def test_several_labels_in_parquet_and_arrays():
    pd.DataFrame({"id": range(12), "tags": TAGS}).to_parquet("lists.parquet")
    assert tags_of(read("lists.parquet")) == TAGS
    pd.DataFrame({"id": range(12), "y": list(flags(TAGS))}).to_parquet("flags.parquet")
    np.save("y.npy", flags(TAGS) > 0), sp.save_npz("sparse.npz", sp.csr_array(flags(TAGS)))
    np.savez("y.npz", ids=np.arange(12)[::-1], y=flags(TAGS)[::-1])
    for name in ("flags.parquet", "y.npy", "sparse.npz", "y.npz"):
        assert read(name).labels.tolist() == flags(TAGS).tolist() and read(name).metric == "f1"


def test_one_hot_rows_are_classes():
    np.save("y.npy", np.eye(4)[np.arange(12) % 4, :3])
    assert read("y.npy").labels.tolist() == [0, 1, 2, -1] * 3
    assert read("y.npy", task="multi-label").labels.shape == (12, 3)
    data = read(column(["1,0", "0,1"] * 6, "id,cat,dog\n"))
    assert data.labels.tolist() == [0, 1] * 6 and data.class_names == ("cat", "dog")


@pytest.mark.parametrize("form", ["ragged", "rows", "bars", "flags"])
def test_a_node_without_a_row_has_no_label_and_is_in_no_part(form):
    data = read(FORMS[form](TAGS[:10]))
    assert data.labels.isnan().sum(1).tolist() == [0] * 10 + [4] * 2
    assert sorted(torch.cat(data.split).tolist()) == [*range(10)]


def test_every_line_of_ragged_rows_is_counted():
    assert "y.csv: 15 lines = 12 rows + 3 skipped" in read(FORMS["ragged, with a header"](TAGS) + "\n").notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("ab" * 6) + "3,a\n", r"line 14: the id '3' has a row already.*labels\.task=multi-label"),
        (column("ab" * 6) * 2, "has a row already"),
        (column(["a", "b"] * 5 + ["a,b", "c"], ""), r"line 11: .*more cells.*labels\.task=multi-label"),
        (column(np.arange(12) / 8) + column(np.arange(12) / 2, ""), "has a row already"),
        (column([*np.arange(11) / 8, "twelve"]), r"line 13: 'twelve'.*labels\.task=classes"),
        (column(["1.200", "950"] * 6, "id;y\n", ";"), r"labels\.decimal=comma"),
        (column([f"${one}" for one in VISITS]), r"line 2: '\$89658'"),
        (FORMS["flags"](TAGS).replace("3,0", "3,#REF!", 1), "line 5: '#REF!' in column 't0'"),
        ("id\n" + "".join(f"{n // 2}\n" for n in range(12)), "no column may hold the labels"),
        (column(["inf", 1.5] * 6), "'inf'.*no finite number"),
        (column(padded(TAGS), "id,first,second,third\n"), r"any of the columns.*labels\.task=multi-label"),
    ],
)
def test_what_may_be_a_mistake_is_asked_about(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "names",
    [("R&D; misc", "Sales"), ("Paris, France", "Lyon, France"), ("Washington", "Washington, DC"), ("[a]", "[b]")],
)
def test_a_mark_inside_a_name_parts_nothing(names):
    assert read(column([f'"{name}"' for name in names] * 6)).class_names == tuple(sorted(names))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (column(VISITS, "id,target\n"), VISITS),
        (column([0.5, -2, "", "NA"] * 3), [0.5, -2, np.nan, np.nan] * 3),
        (column(["0,5", "-2", "1,25e2"] * 4, "id;price\n", ";"), [0.5, -2, 125] * 4),
        (column([f"{one},7" for one in VISITS], "id,target,age\n"), VISITS),
    ],
)
def test_amounts(text, values):
    data = read(text)
    np.testing.assert_array_equal(data.labels, np.array(values, np.float32)[:, None])
    assert data.metric == "rmse" and sum(map(len, data.split)) == data.labels.isfinite().sum()


def test_amounts_in_arrays_and_several_columns():
    values = np.arange(24).reshape(12, 2) / 8 + 1.125
    np.save("one.npy", values[:, 0]), np.save("two.npy", values)
    pd.DataFrame({"id": range(12), "a": values[:, 0], "b": values[:, 1]}).to_parquet("y.parquet")
    assert read("one.npy").labels.tolist() == read("y.parquet", column="a").labels.tolist() == values[:, :1].tolist()
    assert read("two.npy").labels.tolist() == read("y.parquet", column="a,b").labels.tolist() == values.tolist()
    np.save("counts.npy", np.arange(24).reshape(12, 2))
    with pytest.raises(InputError, match=r"labels\.task=regression"):
        read("counts.npy")


def test_the_task_option_settles_it():
    stars = column([1, 2, 5] * 4)
    assert read(stars).labels.tolist() == [1, 2, 5] * 4
    assert read(stars, task="regression").labels.tolist() == [[1], [2], [5]] * 4
    assert read(column(VISITS), task="classes").labels.tolist() == VISITS
    assert read(column([1.5, 2.5] * 6), task="classes").class_names == ("1.5", "2.5")
    assert read(column(["a|b", "a"] * 6), task="classes").class_names == ("a", "a|b")
    assert tags_of(read(column(padded(TAGS), "id,first,second,third\n"), task="multi-label")) == TAGS
    assert "unknown=-1" in read(column([-1, *VISITS[1:]])).notes[-1]
    assert read(column([-1, *VISITS[1:]]), unknown="-1").labels[0].isnan()


def test_unknown_among_numbers_and_gephis_names():
    data = read(column([1, 2, "unknown", "unknown"] * 3, "id,class\n"))
    assert data.labels.tolist() == [1, 2, -1, -1] * 3
    for names in ([f"Station {letter}" for letter in "ABCDEFGHIJKL"], range(12)):
        data = read(column(names, "Id,Label\n"))
        assert data.labels is None and "names and not classes" in data.notes[-1]


def test_text_and_dates_are_no_labels():
    rows = [f'"thing {n}: one that is, or was; a thing",2024-01-0{n % 2 + 1},{n % 3}' for n in range(12)]
    assert read(column(rows, "id,text,added,category\n")).labels.tolist() == [0, 1, 2] * 4


def test_a_column_of_node_types_is_no_label():
    Path("rated.csv").write_text(
        "user_id,item_id\n" + "".join(f"{n},{(n + k) % 6}\n" for n in range(6) for k in (0, 1))
    )
    Path("y.csv").write_text("id,type,topic\n" + "".join(f"{n},user,{n % 2}\n{n},item,2\n" for n in range(6)))
    data = load_dataset("rated.csv", labels="y.csv")
    assert data.labels[data.node_types == "user"].tolist() == [0, 1] * 3
    assert data.labels[data.node_types == "item"].tolist() == [2] * 6


def test_a_feature_tables_own_column_may_hold_amounts():
    Path("x.csv").write_text(column([f"{n % 5};{n},5" for n in range(12)], "id;age;target\n", ";"))
    data = load_dataset("edges.csv", features="x.csv")
    assert data.labels[:, 0].tolist() == [n + 0.5 for n in range(12)] and data.feature_names == ("age",)


def test_no_column_of_several_labels_stays_a_feature():
    Path("x.csv").write_text(column([f"{n},{n % 2},{n % 3 // 2}" for n in range(12)], "id,age,art,law\n"))
    data = load_dataset("edges.csv", features="x.csv", labels="x.csv", read={"labels.column": "art,law"})
    assert data.class_names == ("art", "law") and data.feature_names == ("age",)
