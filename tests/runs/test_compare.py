import statistics
from pathlib import Path

import pandas as pd
import pytest

import dglgcl
from dglgcl.data import Source
from dglgcl.runs import comparing
from dglgcl.runs.verdict import verdict

QUICK = "--set steps=2 --set out_dim=8"


def test_it_ranks_the_methods_by_validation(cli):
    printed, error = cli(f"compare toy.npz --seeds 2 {QUICK} --out c")
    table = pd.read_csv("c/table.csv").set_index("method")
    assert error is None and {*table.index} == {"SAIL", "FT-GCL", "SUBLIME", "AutoGCL", "Propagation"}
    assert table.valid.is_monotonic_decreasing and (table.seconds > 0).all() and (table.peak_gib > 0).all()
    first = printed.partition("\n")[0]
    assert first.startswith(f"{table.index[0]} is best") and first in Path("c/report.html").read_text()
    data = dglgcl.load_dataset("toy.npz")
    models = (dglgcl.SAIL(steps=2, out_dim=8, seed=seed).fit(data.graph, data.features) for seed in range(2))
    scores = [dglgcl.evaluate(model, data)["probe"]["trained"]["test"] for model in models]
    assert table.loc["SAIL", ["test", "test_spread"]].tolist() == pytest.approx(
        [statistics.mean(scores), statistics.stdev(scores)]
    )


def test_it_loads_once_and_goes_on_where_it_stopped(cli, monkeypatch):
    fits, loads, measure, load = [], [], comparing._measured, Source.load

    def interrupted(model, *others):
        if len(fits) == 3 and len(loads) == 1:
            raise KeyboardInterrupt
        fits.append(model.name)
        return measure(model, *others)

    monkeypatch.setattr(comparing, "_measured", interrupted)
    monkeypatch.setattr(Source, "load", lambda *arguments: loads.append(1) or load(*arguments))
    with pytest.raises(KeyboardInterrupt):
        dglgcl.compare("toy.npz", "c", methods=[dglgcl.SAIL(steps=2)], seeds=2)
    standings = dglgcl.compare("toy.npz", "c", methods=[dglgcl.SAIL(steps=2)], seeds=2)
    assert (
        fits == ["sail", "propagation"] * 2 and len(loads) == 2 and [row["seeds"] for row in standings.rows] == [2, 2]
    )
    assert "compares other data" in cli("compare toy.npz --split 1 --out c")[1]


def test_without_labels_it_holds_out_links_and_a_failure_stops_no_other(cli):
    edges = dglgcl.load_dataset("toy.npz").graph.edges()
    pd.DataFrame({"source": edges[0].numpy(), "target": edges[1].numpy()}).to_csv("edges.csv", index=False)
    printed, error = cli(f"compare edges.csv --methods sail,sublime --seeds 1 {QUICK} --set k=500 --out c")
    assert error is None and "validation link AUC" in printed.partition("\n")[0] and "SUBLIME failed: k must" in printed


def test_bad_requests(cli):
    assert "unknown method 'sale'" in cli("compare toy.npz --methods sale --out c")[1]
    assert "seeds must" in cli("compare toy.npz --seeds 0 --out c")[1]
    assert "no method has the setting 'kk'" in cli("compare toy.npz --set kk=1 --out c")[1]
    assert cli("train propagation toy.npz --out run")[0].startswith("This run has no training")
    assert "holds a run" in cli("compare toy.npz --out run --overwrite")[1]


@pytest.mark.parametrize(
    ("metric", "scores", "words"),
    [
        ("accuracy", (80, 70, 78), "helped: validation accuracy is 80.0, against 78.0 for the training-free baseline"),
        ("accuracy", (80, 79.8, 70), "made no clear difference"),
        ("rmse", (2.0, 1.5, 3.0), "hurt: validation RMSE is 2, against 1.5 for the untrained model"),
    ],
)
def test_the_verdict_goes_by_validation_against_the_stronger_baseline(metric, scores, words):
    rows = {
        name: {"valid": one, "test": -one}
        for name, one in zip(["trained", "untrained", "training_free"], scores, strict=True)
    }
    assert words in verdict({"steps": 5, "scores": {"metric": metric, "probe": rows}})
