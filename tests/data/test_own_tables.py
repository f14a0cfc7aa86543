"""Edge lists, features, labels and splits, as people save them."""

import csv
import gzip
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dglgcl import InputError, load_dataset
from tests.support import dense_graph

EDGES = "source,target,weight\nAnna,Bob,1.5\nBob,José,2.25\n007,7,0.5\nNA,Anna,1200.5\nDora Lee,Anna,1\n"
FEATURES = "id,a,b\nBob,2.25,3\nAnna,1.5,2\nJosé,-1,4\n007,0.5,15\n7,3,1\nNA,12.5,2\nDora Lee,2,2\nZed,3,3\n"
WEIGHTS = {
    ("Anna", "Bob"): 1.5,
    ("Bob", "José"): 2.25,
    ("007", "7"): 0.5,
    ("Anna", "NA"): 1200.5,
    ("Anna", "Dora Lee"): 1,
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="edges.csv", encoding="utf-8"):
    Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode(encoding)))
    return name


def edges_of(data):
    weights, ids = dense_graph(data.graph), [unicodedata.normalize("NFC", str(one)) for one in data.node_ids]
    return {tuple(sorted((ids[i], ids[j]))): float(weights[i, j]) for i, j in weights.nonzero().tolist()}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": each_line(lambda line: "  ".join(f'"{cell}"' if " " in cell else cell for cell in line.split(","))),
    "a space after each comma": lambda text: text.replace(",", ", "),
    "quotes": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "no header": lambda text: text.partition("\n")[2],
    "capitals": lambda text: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "a title": lambda text: "My export, January, 2027, final\n\n" + text,
    "a padded title": lambda text: "My export,,\n,,\n" + text,
    "a title and no header": lambda text: "My export\n" + text.partition("\n")[2],
    "comments": lambda text: "# one, two\n% three\n#four\n" + text.replace("\nNA", "\n# five\nNA"),
    "a commented header": lambda text: "# " + text,
    "empty rows": lambda text: text.replace("\n", "\n\n  \n,,\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no last line end": str.rstrip,
    "a byte-order mark": lambda text: "\ufeff" + text,
    "accents apart": lambda text: unicodedata.normalize("NFD", text),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "an extra column": each_line(lambda line: line + ',"a remark,\nin two lines"'.replace(",\n", " ", line[0] in "si")),
    "a last separator": each_line(lambda line: line + ","),
    "pandas' row numbers": lambda text: "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.splitlines())
    ),
    "joined files": lambda text: text + text.partition("\n")[0] + "\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_result(form):
    assert edges_of(load_dataset(saved(SAVED_AS[form](EDGES)))) == WEIGHTS
    data = load_dataset(saved(EDGES), features=saved(SAVED_AS[form](FEATURES), "features.csv"))
    assert data.node_ids.tolist() == [*("7", "007", "Anna", "Bob", "Dora Lee", "José", "NA", "Zed")]
    rows = data.features
    if form == "an extra column":
        assert rows.column(2)[0].as_py() == "a remark,\nin two lines"
        rows = np.stack([rows["a"], rows["b"]], 1)
    assert rows[:4].tolist() == [
        row[:: -1 if form == "reversed columns" else 1] for row in ([3, 1], [0.5, 15], [1.5, 2], [2.25, 3])
    ]
    assert edges_of(data) == WEIGHTS and data.graph.in_degrees()[-1] == 0
    alone = load_dataset("features.csv")
    assert alone.graph is None and alone.node_ids[:2].tolist() == ["Bob", "Anna"]
    assert alone.features.shape[0] == 8 and alone.feature_names == data.feature_names


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_line_is_a_row_or_is_counted_as_skipped(form):
    name = saved(text := SAVED_AS[form](EDGES))
    lines, rows, skipped, causes = re.search(
        r"(\d+) lines = (\d+) rows \+ (\d+) skipped(.*)", load_dataset(name).notes[-1]
    ).groups()
    assert (int(lines), int(rows)) == (len(text.splitlines()), 5)
    assert int(skipped) == int(lines) - 5 == sum(map(int, re.findall(r"\d+", causes)))


def test_the_causes_are_named():
    notes = load_dataset(saved("junk\nTitle\n# note\n\nfrom,to\na,b\nb,b\nfrom,to\n"), read={"header": "yes"}).notes
    assert notes[0].endswith("1 rows are loops or weigh 0")
    assert notes[1] == "edges.csv: 8 lines = 2 rows + 6 skipped (1 empty, 1 comment, 2 title, 2 header)"


@pytest.mark.parametrize(
    "text",
    [
        "id,start,end,gc\ng1,100,250,0.4\ng2,300,480,0.5\n",
        "station,u,v,temp\nA,1.5,2.5,20\nB,0.5,1.5,21\n",
        "u,v,temp\n1.5,2.5,20\n0.5,1.5,21\n",
        "id,source,age,target\na,web,31,0\nb,shop,45,1\n",
    ],
)
def test_values_that_are_called_like_the_ends_of_edges(text):
    with pytest.raises(InputError, match="kind=features"):
        load_dataset(saved(text))
    assert load_dataset("edges.csv", read={"kind": "features"}).features.shape[0] == 2


def test_gzip_parquet_other_encodings_and_odd_paths():
    Path("year=2027 [copy]").mkdir()
    rows = list(csv.DictReader(io.StringIO(EDGES)))
    pq.write_table(pa.Table.from_pylist([row | {"weight": float(row["weight"])} for row in rows]), "edges.parquet")
    for name in (saved(EDGES, "edges.TSV.gz"), saved(EDGES, "year=2027 [copy]/e*.txt"), "edges.parquet"):
        assert edges_of(load_dataset(name)) == WEIGHTS
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match=rf"edges\.csv, line [13].*encoding={encoding}"):
            load_dataset(saved(EDGES, encoding=encoding))
        assert edges_of(load_dataset("edges.csv", read={"encoding": encoding})) == WEIGHTS


names = st.text(st.characters(exclude_categories=["C", "M", "Z"], max_codepoint=0x2FF), min_size=1, max_size=6)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(names, names).filter(lambda pair: pair[0] != pair[1]), min_size=1), st.sampled_from(",;\t"))
def test_any_names_stay_as_typed(pairs, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("from", "to"), *pairs])
    assert edges_of(load_dataset(saved(text.getvalue()))) == {tuple(sorted(pair)): 1 for pair in pairs}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# SNAP\n# FromNodeId\tToNodeId\tTime\n5\t1000000000000\t99\n", {("1000000000000", "5"): 1}),
        ("A small graph here\n1 2\n# 2 9\n#no edge\n2\t3\n", {("1", "2"): 1, ("2", "3"): 1}),
        ("#ml,#ai\n#ai,bob\n", {("#ai", "#ml"): 1, ("#ai", "bob"): 1}),
        ("go,from\nto,go\nfrom,to\nto,go\n", {("from", "go"): 1, ("go", "to"): 1, ("from", "to"): 1}),
        ("protein1,protein2\nx,y\n", {("x", "y"): 1}),
        ("user_5,user_2\nuser_3,user_4\n", {("user_2", "user_5"): 1, ("user_3", "user_4"): 1}),
        ("from,to\n1,2\n#go,1\n#go,3\n", {("1", "2"): 1, ("#go", "1"): 1, ("#go", "3"): 1}),
        ("# by me, today\nfrom,to\na,b\n", {("a", "b"): 1}),
        ("from,to,w\na,b,1\n% up,a,2\n# of c,a,3\n# no,b,c\n", {("a", "b"): 1, ("% up", "a"): 2, ("# of c", "a"): 3}),
        ("arm neck\nhead tail\nhead neck\n", {("arm", "neck"): 1, ("head", "tail"): 1, ("head", "neck"): 1}),
        ('from,to\n5" disk,a\nb,3" disk\n', {('5" disk', "a"): 1, ('3" disk', "b"): 1}),
        ("from,to,time\n1,2,99\n2,3,98\n", {("1", "2"): 1, ("2", "3"): 1}),
        ("from,to,w\na,b,1.250\nb,c,2.000\n", {("a", "b"): 1.25, ("b", "c"): 2}),
        ("from;to;w\na;b;1,200\nb;c;1,145.5\n", {("a", "b"): 1200, ("b", "c"): 1145.5}),
        ("from;to;w\na;b;1,250\nb;c;1.145,5\n", {("a", "b"): 1.25, ("b", "c"): 1145.5}),
        ("from;to;w\na;b;1,200\nb;c;1,000,000\n", {("a", "b"): 1200, ("b", "c"): 1e6}),
        ("from;to;w\na;b;1.250\nb;c;0.500\n", {("a", "b"): 1.25, ("b", "c"): 0.5}),
        ("(0, 1)\tb\t{}\nb\tc\t{'weight': 2.5}\n", {("(0, 1)", "b"): 1, ("b", "c"): 2.5}),
        ('"V1" "V2"\n"2" 1 2\n"7" 2 3\n', {("1", "2"): 1, ("2", "3"): 1}),
        ("#gene_a\tgene_b\tpubmed\nA\tB\t9006895\nB\tC\t1\n", {("A", "B"): 1, ("B", "C"): 1}),
        ("1 2\n  # note\n2 3\n", {("1", "2"): 1, ("2", "3"): 1}),
        ("who,whom\n1,2\n", {("1", "2"): 1}),
        ("src,dst,year\na,b,2020\n", {("a", "b"): 1}),
        ("a b {}\nb c {'x': 1, 'weight': 2.5, 'y': 'r'}\n", {("a", "b"): 1, ("b", "c"): 2.5}),
        ('"from" "to"\n"1" 3 4\n"2" 4 5\n', {("3", "4"): 1, ("4", "5"): 1}),
        ("1.000000000000000000e+00 1.200000000000000000e+01\n", {("1", "12"): 1}),
        ("0,1\na,b\n", {("a", "b"): 1}),
        ("a b\nb c\nu v\n", {("a", "b"): 1, ("b", "c"): 1, ("u", "v"): 1}),
        ("10.0.0.1,10.0.0.2\n10.0.0.2,1.1.1.1\n", {("10.0.0.1", "10.0.0.2"): 1, ("1.1.1.1", "10.0.0.2"): 1}),
        ("start,end,source,target\n1,2,a,b\n", {("a", "b"): 1}),
    ],
)
def test_headers_comments_and_edges_are_told_apart(text, expected):
    assert edges_of(load_dataset(saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "message", "read", "expected"),
    [
        ("\nann,bob\ncy,di\n", "line 2: .*header=no", {"header": "no"}, {("ann", "bob"): 1, ("cy", "di"): 1}),
        ("who,whom\ncy,di\n", "line 1: .*header=yes", {"header": "yes"}, {("cy", "di"): 1}),
        ("from;to;w\na;b;1,250\n", "line 2: .*decimal=comma", {"decimal": "comma"}, {("a", "b"): 1.25}),
        ("from,to,w\na,b,2\nb,c,\n", "line 3: .*missing=zero", {"missing": "zero"}, {("a", "b"): 2}),
        ("from,to,w,n\na,b,high,3\n", "line 2: 'high'", {"weight": "n"}, {("a", "b"): 3}),
        (
            "By,me\na,b,1\nb,c,2\nc,a,1\n",
            "line 1: .*skip=1",
            {"skip": 1},
            {("a", "b"): 1, ("b", "c"): 2, ("a", "c"): 1},
        ),
        ("1 2\n#2 9\n", "line 2: .*comments=yes", {"comments": "yes"}, {("1", "2"): 1}),
        ("from,to\na,b\n# of c,a\n", "line 3: .*comments=no", {"comments": "no"}, {("a", "b"): 1, ("# of c", "a"): 1}),
        ('from,to\n"a,b\nc",b\n', "lines 2 to 3: .*quotes=no", {"quotes": "no"}, {('"a', "b"): 1, ("b", 'c"'): 1}),
        ("user1,user2\nuser3,user4\n", "line 1: .*header=yes", {"header": "yes"}, {("user3", "user4"): 1}),
        ("head tail\nhead neck\n", "header=no", {"header": "no"}, {("head", "tail"): 1, ("head", "neck"): 1}),
        ("Made by,Ann\nfrom,to\na,b\n", "line 2: .*skip=1", {"skip": 1}, {("a", "b"): 1}),
        (
            "from;to;w\na;b;950\nb;c;1.200\n",
            "line 3: .*decimal=comma",
            {"decimal": "comma"},
            {("a", "b"): 950, ("b", "c"): 1200},
        ),
        (
            "from,to,w\na,b,950\nb,c,1.250\n",
            "line 3: .*decimal=point",
            {"decimal": "point"},
            {("a", "b"): 950, ("b", "c"): 1.25},
        ),
        (
            "who,firm,start,end\nann,x,1,2\nbob,x,2,3\n",
            "source=NAME",
            {"source": "who", "target": "firm"},
            {("ann", "x"): 1, ("bob", "x"): 1},
        ),
        ("1,2,3,4,5\n2,1,0,0,1\n", "kind=edges", {"kind": "edges"}, {("1", "2"): 3}),
    ],
)
def test_a_doubt_names_the_line_and_the_option_that_settles_it(text, message, read, expected):
    with pytest.raises(InputError, match=rf"edges\.csv.*{message}"):
        load_dataset(saved(text))
    assert edges_of(load_dataset("edges.csv", read=read)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("source,target\n", "no rows"),
        ("source,target\na,b\nSmith, Jo,c\n", "line 3: the row has more cells"),
        ("source target\n7 2 0.5\n2 3 0.5\n", "line 2: the row has more cells"),
        ("from;to;w\na;b;1,145.5\nb;c;1.145,5\n", "line 3: '1.145,5' .* no finite number"),
        ("source\na\nb\n", "two columns"),
        ("Ann Lee E1 {}\nBob Ray E1 {}\n", "has a space"),
        ("source,target\n1,2,3\n2,3,4\n3,1,5\n", "more cells"),
        ("V1 V2\n2 1 2\n7 2 3\n", "line 1: it has 2 cells"),
        ("from,to,w\na,b,1\nb,c,1\n# a,c,2\n", "comments=yes"),
        ("0,1,0\n1,0,1\n0,1,0\n", "adjacency matrix"),
        ("0,1.0\n1,2.0\n", "like 7.0"),
        ("0,5,6\n1,6,0\n2,0,1\n3,1,5\n", "row numbers"),
        ("0704.0001,0704.0002\n0704.0002,0704.0001\n", "kind=edges"),
        ('source,target\n"a\nb",c\nd,\n', "line 4: there is no id"),
        ("source,target\n" + "a,b\n" * 300 + "a,b,c\n", "line 302: the row has more cells"),
        ("source,target\n" + "a,b\n" * 300 + "a,b,c,d\n", "line 302: the row has more cells"),
        ("source,target\n" + "a,b\n" * 300 + 'a,"b\nc,d\n', "line 302: a quote is not closed"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_edge_list(text, message):
    with pytest.raises(InputError, match=message):
        load_dataset(saved(text))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("Bob,2.25,3\n", ""), "no row for 1 of the nodes, such as 'Bob'.*features.missing=zero"),
        (("Zed", "Bob"), "line 9: the id 'Bob' has a row already"),
        (("-1,4", "-1,#DIV/0!"), "line 4: '#DIV/0!'.*features.ignore=b"),
        (("Zed,3,3", "Total,20.75,29"), "line 9: this row is a total"),
    ],
)
def test_a_broken_feature_table(change, message):
    with pytest.raises(InputError, match=message):
        load_dataset(saved(EDGES), features=saved(FEATURES.replace(*change), "features.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n0.5,7.5\n1.5,8.5\n2.5,9.5\n",
        ",0,1\n0,0.5,7.5\n1,1.5,8.5\n2,2.5,9.5\n",
        "gene,0,1\n2,2.5,9.5\n0,0.5,7.5\n1,1.5,8.5\n",
        "index,paper_id,a,b,class,y\n0,2,2.5,9.5,1,1\n1,0,0.5,7.5,0,1\n2,1,1.5,8.5,1,0\n",
        "name,user_id,a,b\nc,2,2.5,9.5\na,0,0.5,7.5\nb,1,1.5,8.5\n",
        '"a" "b" "label"\n"2" 2.5 9.5 1\n"0" 0.5 7.5 1\n"1" 1.5 8.5 0\n',
        "# id a b label\n# ----\n2 2.5 9.5 1\n0 0.5 7.5 1\n1 1.5 8.5 0\n",
        "# a,b,label\n0.5,7.5,1\n1.5,8.5,0\n2.5,9.5,1\n",
    ],
)
def test_what_pandas_and_numpy_write_joins_to_the_right_nodes(text):
    data = load_dataset(saved("0,1\n1,2\n"), features=saved(text, "features.csv"))
    assert data.features.tolist() == [[0.5, 7.5], [1.5, 8.5], [2.5, 9.5]]


def test_a_column_of_labels_keeps_its_places():
    data = load_dataset(saved("0,1\n1,3\n"), labels=saved('label\nr\n""\ng\nb\n', "y.csv"))
    assert [label >= 0 and data.class_names[label] for label in data.labels] == ["r", False, "b"]


def test_an_empty_line_among_labels_without_ids_is_a_doubt():
    with pytest.raises(InputError, match="line 2: the empty line below"):
        load_dataset(saved("0,1\n1,2\n"), labels=saved("topic\na\n\nb\n", "y.csv"))


def test_columns_keep_their_numbers_past_an_empty_one():
    assert edges_of(load_dataset(saved("1,,2,9\n"), read={"source": 1, "target": 3, "weight": 4})) == {("1", "2"): 9}


def test_an_empty_feature_cell_stays_empty_or_is_zero():
    files = {"data": saved(EDGES), "features": saved(FEATURES.replace("7,3,1\n", "7,3,\n"), "features.csv")}
    assert load_dataset(**files).features["b"].to_pylist()[:2] == [None, 15]
    assert load_dataset(**files, read={"features.missing": "zero"}).features[0].tolist() == [3, 0]


def test_missing_feature_rows_can_be_zero():
    features = saved(FEATURES.replace("7,3,1\n", ""), "features.csv")
    assert load_dataset(saved(EDGES), features=features, read={"features.missing": "zero"}).features[0].tolist() == [
        0,
        0,
    ]


def test_a_label_column_is_never_a_feature():
    table = saved("node,flag,label,grade\n" + "".join(f"n{n},{n > 1},{n % 2},{n % 3}\n" for n in range(6)), "nodes.csv")
    data = load_dataset(table)
    assert data.features[2].tolist() == [1, 2] and data.labels.tolist() == [0, 1] * 3
    data = load_dataset(table, labels=table, read={"labels.column": "grade"})
    assert data.features[2].tolist() == [1] and data.labels.tolist() == [0, 1, 2] * 2


@pytest.mark.parametrize("header", ["", "id,label\n", "Person,Club\n"])
def test_labels_are_text_and_may_be_missing(header):
    labels = saved(header + "Bob,red\n007,blue\nAnna,\nNA,red\nstranger,red\n", "labels.csv")
    data = load_dataset(saved(EDGES), labels=labels)
    assert data.class_names == ("blue", "red") and data.labels.tolist() == [-1, 0, -1, 1, -1, -1, 1]
    assert "'stranger'" in data.notes[-1]


def test_numbers_as_labels_and_na_among_names():
    edges = saved("1,2\n2,3\n")
    assert load_dataset(edges, labels=saved("3,2.0\n1,NA\n2,5\n", "y.csv")).labels.tolist() == [-1, 5, 2]
    with pytest.raises(InputError, match=r"line 2: 'NA'.*labels\.unknown=nothing"):
        load_dataset(edges, labels=saved("1,EU\n2,NA\n3,EU\n", "y.csv"))
    for unknown, expected in (("nothing", [0, 1, 0]), ("NA", [0, -1, 0])):
        assert load_dataset(edges, labels="y.csv", read={"labels.unknown": unknown}).labels.tolist() == expected
    amounts = load_dataset(edges, labels=saved("1,0.5\n2,1\n", "y.csv"))
    assert amounts.metric == "rmse" and amounts.labels.nan_to_num(-9).tolist() == [[0.5], [1], [-9]]
    with pytest.raises(InputError, match="count from 0"):
        load_dataset(edges, labels=saved("0,a\n1,b\n2,a\n", "y.csv"))


def test_sizes_are_amounts_though_small_ones_repeat():
    edges = saved("".join(f"{n},{n + 1}\n" for n in range(999)))
    sizes = np.random.default_rng(0).lognormal(3, 2, 1000).astype(int)
    for values, metric in ((sizes, "rmse"), (np.arange(1000) % 100 * 110, "accuracy")):
        labels = saved("".join(f"{n},{value}\n" for n, value in enumerate(values)), "y.csv")
        assert len({*values}) < 500 and load_dataset(edges, labels=labels).metric == metric


def test_a_split_from_a_table_or_arrays():
    table = saved("id,label,split\nAnna,a,Train\nBob,b,val\n7,a,test\n007,b,train\nNA,a,\n", "nodes.csv")
    np.savez("split.npz", train=["007", "Anna"], val_mask=np.arange(7) == 3, test_idx=["7"])
    for split in (table, "split.npz"):
        data = load_dataset(saved(EDGES), labels=table, split=split)
        assert [data.node_ids[part.numpy()].tolist() for part in data.split] == [["007", "Anna"], ["Bob"], ["7"]]
    with pytest.raises(InputError, match=r"line 2: .*not 'trian'"):
        load_dataset("edges.csv", split=saved("id,split\nAnna,trian\n", "split.csv"))


def test_the_real_files(shared_data):
    for name, nodes, edges in (("as20graph.txt", 6474, 12_572), ("chesapeake.mtx", 39, 170)):
        graph = load_dataset(shared_data / "edgelists" / name).graph
        assert (graph.num_nodes(), graph.num_edges()) == (nodes, 2 * edges)
