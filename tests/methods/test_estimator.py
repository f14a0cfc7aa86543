import inspect
import pickle
import pydoc
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import dglgcl
from dglgcl import SAIL, SUBLIME, InputError, Propagation
from dglgcl.encoders import GCN
from dglgcl.methods import METHODS, Method, Network
from dglgcl.objective import Objective
from dglgcl.settings import TrainingSettings
from tests.support import communities


@pytest.mark.parametrize("method", METHODS.values())
def test_every_setting_is_visible(method):
    names, shown = inspect.signature(method).parameters.keys(), pydoc.render_doc(method, renderer=pydoc.plaintext)
    assert names >= {"preset", "device", *method.settings_type.model_fields} and names == method().get_params().keys()
    assert all(f"    {name}: " in shown for name in names)


@pytest.mark.parametrize("method", METHODS.values())
def test_parameters_rebuild_the_model(method):
    for preset in [None, *method.presets]:
        model = method(preset=preset, seed=3)
        assert method(**model.get_params()).settings == clone(model).settings == model.settings


def test_set_params_is_for_the_next_fit(tmp_path):
    data, model = communities()[:2], dglgcl.FTGCL(preset="paper-cs", out_dim=8, epochs=1)
    rows = model.fit(*data).embed(*data)
    with pytest.raises(InputError, match="did you mean 'out_dim'"):
        model.set_params(outdim=4)
    model.set_params(out_dim=4, k=1).save(tmp_path / "model")  # The preset's min_k of 2 gives way.
    assert torch.equal(model.embed(*data), rows) and torch.equal(dglgcl.load(tmp_path / "model").embed(*data), rows)
    assert not hasattr(clone(model), "settings_")
    assert model.fit(*data).embed(*data).shape == (60, 4)


@pytest.mark.parametrize("method", [SUBLIME, Propagation])
def test_a_pipeline(method):
    x, y = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(method(steps=3, out_dim=16), LogisticRegression())
    search = GridSearchCV(pipeline, {f"{method.__name__.lower()}__k": [3, 5]}, cv=2, error_score="raise")
    best = pickle.loads(pickle.dumps(search.fit(x[::2], y[::2]).best_estimator_))
    assert best.score(x[1::2], y[1::2]) > 0.9
    assert best.predict(x[1:2][x.columns[::-1]]) == y[1]
    assert make_pipeline(method(steps=1, out_dim=16)).fit(x, y).transform(x[:3]).shape == (3, 16)


def test_a_graph_in_another_form_is_not_taken_for_a_table():
    for graph in (np.eye(30), np.arange(60).reshape(30, 2), pd.DataFrame(np.ones((30, 3)))):
        with pytest.raises(InputError, match="must be a DGLGraph"):
            SUBLIME().fit(graph, np.ones((30, 5)))
        with pytest.raises(InputError, match="must be a DGLGraph"):
            SUBLIME().fit(graph)
    with pytest.raises(InputError, match="use embed"):
        SAIL(steps=1).fit(*communities()[:2]).transform(communities()[1])


@pytest.mark.parametrize("method", METHODS.values())
@pytest.mark.parametrize("batch_size", [None, 20])
def test_torchs_default_dtype_changes_nothing(method, batch_size):
    graph, model = communities()[0], method(steps=2, batch_size=batch_size)
    expected = model.fit(graph).embed(graph)
    try:
        torch.set_default_dtype(torch.float64)
        assert torch.equal(model.fit(graph).embed(graph), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_mypy_knows_the_settings(monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[2])
    calls = ['SAIL(out_dim=64, preset="cora")', 'SAIL(outdim="big")', 'SAIL(out_dim="big")', 'SUBLIME(learner="best")']
    report = api.run(
        [
            "--config-file=",
            "--ignore-missing-imports",
            "--follow-imports=silent",
            "-c",
            "\ndglgcl.".join(["import dglgcl", *calls]),
        ]
    )[0]
    assert re.findall(r"<string>:(\d): error", report) == ["3", "4", "5"], report


def test_a_loaded_model_takes_another_preset(tmp_path):
    dglgcl.FTGCL(preset="citeseer", epochs=0, out_dim=8).fit(*communities()[:2]).save(tmp_path / "model")
    model = dglgcl.load(tmp_path / "model")
    assert model.get_params()["preset"] == "citeseer"
    changed = model.set_params(preset="heterophilous").get_params()
    assert (changed["encoder"], changed["out_dim"], changed["scaling"]) == ("sage", 8, None)


def test_changed_rows_are_noticed():
    model = Propagation().fit(rows := load_wine().data)
    rows[0] += 1
    with pytest.raises(InputError, match="have been changed"):
        model.transform(rows[:2])


def test_a_subclass_needs_a_name(tmp_path):
    class Mine(Propagation):
        pass

    with pytest.raises(InputError, match="would be loaded as Propagation"):
        Mine().fit(*communities()[:2]).save(tmp_path / "model")
    with pytest.raises(InputError, match="of its own"):
        dglgcl.register(Mine)


def test_a_users_torch_modules_are_seeded():
    class Noisy(Objective):
        def __init__(self, model, inputs):
            super().__init__()
            self.encoder, self.settings, self.inputs = model.network_.encoder, model.settings_, model.prepare(inputs)
            self.head = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(4, 1))

        def loss(self, batch, draws):
            return self.head(self.encoder([self.inputs.graph], self.inputs.features)).square().mean()

    class Mine(Method):
        name, title, settings_type = "mine", "Mine", TrainingSettings

        def new_network(self):
            return Network(encoder=GCN([self.num_features_, 4]))

        def new_objective(self, inputs, schedule):
            return Noisy(self, inputs)

    data, before = communities()[:2], torch.get_rng_state()
    assert Mine(epochs=3).fit(*data).history_.losses == Mine(epochs=3).fit(*data).history_.losses
    assert torch.equal(torch.get_rng_state(), before)
