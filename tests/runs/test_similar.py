import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given

import dglgcl
from dglgcl import InputError
from dglgcl._graph import to_adjacency, undirected
from dglgcl.evaluation.ranking import Factors, Ranking
from dglgcl.evaluation.recommender import Filter, Spectrum
from dglgcl.runs import similar
from tests.support import close, distances, randn, random_mask, seeds


@pytest.fixture
def run(cli):
    return dglgcl.train_run(dglgcl.Propagation(), "toy.npz", "run", evaluate=False)


@pytest.mark.parametrize("by_search", [False, True])
@pytest.mark.parametrize("unlinked", [False, True])
def test_the_top_k_are_those_of_dense_cosines(run, unlinked, by_search, monkeypatch):
    monkeypatch.setattr(similar, "_SEARCH_FROM", 10 if by_search else 1000)
    monkeypatch.setattr(similar, "_MOST_SPARE", 3)
    cosines = 1 - distances(run.embeddings, "cosine")
    if unlinked:
        cosines[to_adjacency(dglgcl.load_dataset("toy.npz").graph).to_dense() > 0] = -torch.inf
    Path("toy.npz").unlink()
    table, expected = run.similar(k=4, unlinked=unlinked), cosines.topk(4)
    assert table["other"].to_pylist() == expected.indices.flatten().tolist()
    close(torch.tensor(table["score"].to_numpy()), expected.values.flatten())
    assert (
        run.similar([7, "3"], 4, unlinked=unlinked)["other"].to_pylist() == expected.indices[[7, 3]].flatten().tolist()
    )


def test_the_command_prints_or_writes_and_names_unknown_ids(cli, run):
    printed = pd.read_csv(io.StringIO(cli("similar run 3 5 -k 2")[0]))
    assert list(printed) == ["id", "other", "score"] and printed.id.tolist() == [3, 3, 5, 5]
    assert cli("similar run -k 999 --out all.parquet")[1] is None and len(pd.read_parquet("all.parquet")) == 150 * 149
    assert "id 'x', '900'" in cli("similar run 3 x 900")[1]
    assert "k must be" in cli("similar run 3 -k 0")[1] and "exists" in cli("similar run --out all.parquet")[1]
    assert "input of this command" in cli("similar run --out run/nodes.csv --overwrite")[1]


def test_a_query_does_not_import_torch(run):
    code = "import dglgcl, sys; dglgcl.open_run('run').similar(3, unlinked=True); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_an_id_stays_text_in_a_spreadsheet(cli):
    Path("e.csv").write_text("source,target\n=a,b\nb,c\nc,d\nd,=a\nb,d\ne,c\n")
    assert cli("train propagation e.csv --out r")[1] is None
    assert '"\'=a"' in cli("similar r b")[0] and "=a" in dglgcl.open_run("r").similar("b")["other"].to_pylist()


@pytest.fixture
def tastes(cli):
    rng = np.random.default_rng(0)
    users = rng.integers(120, size=1500)
    items = np.where(rng.random(1500) < 0.9, users % 4 * 20 + rng.integers(20, size=1500), rng.integers(80, size=1500))
    (ratings := pd.DataFrame({"user_id": users, "item_id": items})).to_csv("ratings.csv", index=False)
    return ratings


def test_a_bipartite_graph_recommends(cli, tastes):
    printed, error = cli("train sail ratings.csv --epochs 2 --links --out run")
    run = dglgcl.open_run("run")
    recalls = {subject: row["test"]["recall@10"] for subject, row in run.metrics["links"].items()}
    assert error is None and printed.startswith("Training") and "popularity" in printed and "MRR" in printed
    assert recalls["link_score"] > recalls["svd"] - 5 > recalls["popularity"] + 20
    table = run.similar(k=3, unlinked=True, type="user").to_pandas()
    assert {*table.other_type} == {"item"} and (table.id % 4 == table.other // 20).mean() > 0.9
    assert table.merge(tastes, left_on=["id", "other"], right_on=["user_id", "item_id"]).empty
    assert run.similar("user:5", 3, unlinked=True).equals(run.similar(5, 3, unlinked=True, type="user"))
    for ids, options, kind in [
        ("item:5", {"unlinked": True}, "user"),
        (100, {}, "user"),
        ("user:5", {"type": "item"}, "item"),
    ]:
        assert {*run.similar(ids, **options)["other_type"].to_pylist()} == {kind}
    with pytest.raises(InputError, match="write user:5 or item:5"):
        run.similar(5)
    with pytest.raises(InputError, match="this run has user, item"):
        run.similar(5, type="users")


def test_a_run_of_format_1_answers_from_its_data(run):
    """Such a run has no edges and no probe."""
    expected = run.similar(3, unlinked=True)
    shutil.copytree("run", "old", ignore=shutil.ignore_patterns("neighbors.npz", "dglgcl.json"))
    (settings := Path("old/settings.json")).write_text(
        settings.read_text().replace('"format_version": 2', '"format_version": 1')
    )
    assert dglgcl.open_run("old").similar(3, unlinked=True).equals(expected)
    assert dglgcl.open_run("old").predict().equals(run.predict())


@given(seeds)
def test_recall_and_mrr_are_their_definitions(seed):
    edges, vectors = random_mask(30, 30, 0.3, seed).triu(1).nonzero().T, randn(30, 4, seed=seed)
    known, held = (undirected(*part, 30) for part in (edges[:, ::2], edges[:, 1::2]))
    scores = (
        (vectors.double() @ vectors.double().T).masked_fill(known.to_dense() > 0, -torch.inf).fill_diagonal_(-torch.inf)
    )
    hits = held.to_dense().gather(1, scores.argsort(1, descending=True))[held.row_sums() > 0]
    expected = [100 * (hits[:, :10].sum(1) / hits.sum(1)).mean(), 100 * (1 / (1 + hits.argmax(1))).mean()]
    assert [*Ranking(known.pattern, edges[:, 1::2], None).scores(Factors(vectors, vectors)).values()] == pytest.approx(
        [*map(float, expected)], 1e-4
    )


@given(seeds)
def test_the_link_score_is_its_dense_formula(seed):
    a, how = random_mask(20, 12, 0.4, seed).double(), Filter(0.5, 0.25, 4, 2, 0.1)
    graph = undirected(*(a.nonzero() + torch.tensor([0, 20])).T, 32).pattern
    rows, columns = a.sum(1, keepdim=True).clamp(min=1), a.sum(0).clamp(min=1)
    u, s, vt = torch.linalg.svd(a / rows**0.5 / columns**0.25, full_matrices=False)
    expected = rows**0.5 * (u * s**3 / (s**2 + s[3] ** 2)) @ vt * columns**0.35
    asking, offered = Spectrum(graph, torch.arange(32) < 20, 0.5, 0.25).filtered(how)
    close(asking[:20] @ offered[20:].T, expected, 1e-3)
