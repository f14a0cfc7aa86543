"""Files that a release wrote must open in every later one. Add to `stored/`, and never rewrite what is there."""

import json
import zipfile
from pathlib import Path

import dgl
import numpy as np
import pytest
import torch

import dglgcl
from tests.support import close, dense_graph

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("learner", ["attentive", "fgp"])
def test_a_model_of_format_1_opens_whole(learner):
    model, inputs = dglgcl.load(STORED / f"format-1-{learner}.safetensors"), np.load(STORED / "format-1.npz")
    assert model.settings_.learner == learner and len(model.history_.losses) == 3
    close(model.embed(None, inputs["features"]), torch.from_numpy(inputs[f"{learner}_embeddings"]))
    close(dense_graph(model.learned_graph_), torch.from_numpy(inputs[f"{learner}_graph"]))


@pytest.mark.parametrize("name", ["ftgcl", "sail", "autogcl", "autogcl-molecules", "structural"])
def test_the_other_methods_of_format_1_open_whole(name):
    model, stored = dglgcl.load(STORED / f"format-1-{name}.safetensors"), np.load(STORED / "format-1-graph.npz")
    graph = dgl.graph(tuple(torch.from_numpy(stored["edges"])))
    graph.ndata["feat"] = torch.from_numpy(stored["atoms" if "molecules" in name else "features"])
    graph.edata["feat"] = torch.from_numpy(stored["bonds"])
    assert len(model.history_.losses) == 2
    close(model.embed([graph] if "molecules" in name else graph), torch.from_numpy(stored[name]))


with zipfile.ZipFile(STORED / "format-1-runs.zip") as archive:
    COMMANDS = json.loads(archive.read("commands.json"))


@pytest.fixture
def stored_runs(cli):
    """0.3.0 ran each of COMMANDS twice: to its end in finished/, and for two thirds of its steps in stopped/."""
    with zipfile.ZipFile(STORED / "format-1-runs.zip") as archive:
        archive.extractall()


def rows_in(path):
    return torch.from_numpy(np.load(path))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_run_of_format_1_embeds_as_it_did(name, stored_runs, cli):
    run, data = f"finished/{name}", COMMANDS[name].split()[1]
    stored = rows_in(f"{run}/embeddings.npy")
    assert cli(f"embed {run} {data} --out again.npy")[1] is None
    close(rows_in("again.npy"), stored)
    dglgcl.load(run).save("saved again")
    dataset = dglgcl.load_dataset(data)
    close(dglgcl.load("saved again").embed(dataset.graph, dataset.features), stored)
    printed, error = cli(f"train {COMMANDS[name]} --out {run} --resume --no-eval")
    assert error is None and "trained already" in printed
    assert cli(f"export {run} --out rows.csv")[1] is None


@pytest.mark.parametrize(
    ("name", "scaling"),
    [
        ("sail", "l2"),
        ("sail-bare", "standard"),
        ("ftgcl", "standard"),
        ("autogcl", "standard"),
        ("sublime-inference", "raw"),
    ],
)
def test_the_changelogs_settings_give_the_output_of_0_3(name, scaling, stored_runs, cli):
    settings = f"--set readout=last --set proximity_dim=0 --set scaling={scaling}"
    assert cli(f"train {COMMANDS[name]} {settings} --out again --no-eval")[1] is None
    close(rows_in("again/embeddings.npy"), rows_in(f"finished/{name}/embeddings.npy"), 5e-3)


def test_a_run_of_format_1_knows_its_files_its_ids_and_its_labels(stored_runs, cli):
    line, run = f"train {COMMANDS['sail']} --out finished/sail --no-eval", Path("finished/sail")
    (run / "nodes.csv").write_text((run / "nodes.csv").read_text().replace("\n1\n", "\none\n"))
    assert "other ids" in cli(f"{line} --resume")[1]
    (run / "graph.npz").write_text("mine")
    assert cli(f"{line} --overwrite")[1] is None and (run / "graph.npz").read_text() == "mine"


def test_a_run_of_format_1_can_be_stopped_again_and_again(stored_runs):
    data, folder = dglgcl.load_dataset("words.npz"), "stopped/sail/checkpoints"
    first, second = (dglgcl.SAIL(out_dim=8).fit(data.graph, data.features, checkpoints=folder) for _ in range(2))
    assert first.history_.resumed_from_step < second.history_.resumed_from_step == 60
    close(second.embed(data.graph, data.features), rows_in("finished/sail/embeddings.npy"), 5e-3)


@pytest.mark.parametrize("name", ["sail", "sublime"])
def test_a_run_of_format_1_is_scored_and_reported(name, stored_runs, cli):
    settings, metrics = (Path(f"finished/{name}/{file}.json") for file in ("settings", "metrics"))
    settings.write_text(settings.read_text().replace('"/data/', '"'))
    before = json.loads(metrics.read_text())["scores"]["probe"]
    assert cli(f"report finished/{name}")[1] is None and cli(f"evaluate finished/{name}")[1] is None
    after = json.loads(metrics.read_text())["scores"]["probe"]
    assert (after["trained"], after["untrained"]) == (before["trained"], before["untrained"])


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stopped_run_of_format_1_ends_where_it_would_have(name, stored_runs, cli):
    assert "cannot resume" in cli(f"train {COMMANDS[name]} --out stopped/{name} --resume --set lr=0.7")[1]
    assert cli(f"train {COMMANDS[name]} --out stopped/{name} --resume --no-eval")[1] is None
    assert dglgcl.load(f"stopped/{name}").history_.resumed_from_step > 0
    # Another processor rounds otherwise, and Adam magnifies that.
    close(rows_in(f"stopped/{name}/embeddings.npy"), rows_in(f"finished/{name}/embeddings.npy"), 5e-3)
