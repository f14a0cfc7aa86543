"""Exports and the report, with ids and labels that try to be something else than text."""

import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import dgl
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import dglgcl
from tests.support import communities, dense_graph

ODD = [
    "=cmd|'/c calc'!A1",
    "@SUM(1)",
    "-2+3",
    "007",
    "NA",
    'a,"b"',
    "José",
    "</title><script>alert(1)</script>",
    "{{7*7}}",
]
NAMES = ODD + [f"n{number}" for number in range(51)]
CLASSES = ["<img src=x onerror=alert(1)>", "$\\frac$", "=1"]


@pytest.fixture
def train(cli):
    graph, x, labels = communities()
    tables = {
        "edges": [("source", "target"), *((NAMES[u], NAMES[v]) for u, v in zip(*graph.edges(), strict=True))],
        "features": [(name, *row) for name, row in zip(NAMES, x.tolist(), strict=True)],
        "labels": [(name, CLASSES[label]) for name, label in zip(NAMES, labels, strict=True)][:-5],
    }
    for name, rows in tables.items():
        with Path(f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    line = "edges.csv --features features.csv --labels labels.csv --out run --epochs 2 --set out_dim=4"
    return lambda method, options="": cli(f"train {method} {line} {options}")


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def test_exports_keep_ids_exact_or_inert(train, cli):
    assert train("sublime", "--no-eval")[1] is None
    ids, vectors = [row[0] for row in rows_of("run/nodes.csv")], np.load("run/embeddings.npy")
    assert sorted(ids) == sorted(NAMES)
    for line in (
        "export run --out z.parquet",
        "embed run edges.csv --features features.csv --out z.parquet --overwrite",
    ):
        assert cli(line)[1] is None
        table = pq.read_table("z.parquet")
        assert table["id"].to_pylist() == ids and np.array_equal(np.stack(table.columns[1:], 1), vectors)
    cli("export run --out z.csv")
    assert [row[0] for row in rows_of("z.csv")] == ["'" * (name in ODD[:3]) + name for name in ids]
    assert np.array_equal(np.array([row[1:] for row in rows_of("z.csv")], np.float32), vectors)
    learned = sp.load_npz("run/graph.npz").toarray()
    for name in ("g.parquet", "g.dgl", "g.csv"):
        assert cli(f"export run --graph --out {name}")[1] is None
    assert np.array_equal(dense_graph(dgl.load_graphs("g.dgl")[0][0]), learned)
    again = dglgcl.load_dataset("g.parquet")
    assert again.node_ids.tolist() == ids and np.allclose(dense_graph(again.graph), learned * (1 - np.eye(60)))
    assert not any(cell[0] in "=@+-" for row in rows_of("g.csv") for cell in row[:2])
    assert "--overwrite" in cli("export run --out z.csv")[1] and "must end in" in cli("export run --out z.xlsx")[1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + "\n"


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("sublime", "homophily by weight"),
        ("ftgcl", "topology view"),
        ("sail", "Mean distance to"),
        ("autogcl", "masked"),
        ("structural", "Layer mixtures"),
    ],
)
def test_the_report(train, cli, method, words):
    train(method)
    assert cli("report run")[1] is None
    page = Page("run/report.html")
    assert len(page.links) == 2 and all(link.startswith("data:image/png") for link in page.links)
    for text in (words, "untrained encoder", "Peak memory", "rows a second", "no label", *ODD[:7], "{{7*7}}", *CLASSES):
        assert text in page.text
    assert "script" not in page.tags and "&lt;/title&gt;&lt;script&gt;" in Path("run/report.html").read_text("utf-8")
    Path("edges.csv").unlink()
    assert cli("report run --out moved.html")[1] is None and re.search(
        r"left out: .*edges\.csv", Page("moved.html").text
    )


def test_reports_without_labels_data_or_training(cli):
    np.save("x.npy", np.eye(5, 3))
    for line in ("sublime x.npy --epochs 0", "structural --epochs 1 --set num_graphs=2 --set max_nodes=100 --no-eval"):
        assert cli(f"train {line} --out run --overwrite")[1] is None and not Path("run/report.html").exists()
        assert cli("report run")[1] is None and "no scores" in Page("run/report.html").text
