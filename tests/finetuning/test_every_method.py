import dataclasses

import dgl
import pyarrow as pa
import pytest
import torch

import dglgcl
from dglgcl import finetune
from dglgcl.data import Dataset
from dglgcl.evaluation import Task
from dglgcl.evaluation.probe import probe_score
from dglgcl.finetuning import load_tuned, objective
from dglgcl.finetuning.targets import link_task
from dglgcl.methods import METHODS
from tests.support import close, collection, communities, randn

GRAPH, X, CLASSES = communities(size=200, noise=2)
DATA = Dataset("toy", GRAPH, X, CLASSES, class_names=("a", "b", "c"))
TARGETS = {
    "classes": DATA,
    "regression": Dataset("toy", GRAPH, X, 100.0 * CLASSES[:, None] + randn(200, 2), metric="rmse"),
    "multi-label": Dataset("toy", GRAPH, X, (CLASSES[:, None] >= torch.tensor([1, 2])).float(), metric="f1"),
}
WITH_ENCODER = ["sail", "ftgcl", "sublime", "autogcl"]


def fitted(name, data=DATA, **settings):
    return METHODS[name](device="cpu", out_dim=16, epochs=1, **settings).fit(data.graph, data.features)


def reopened(tuned, folder, **arguments):
    tuned.save(folder / "net.safetensors")
    return load_tuned(folder / "net.safetensors", "cpu", **arguments)


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("name", METHODS)
def test_it_is_no_worse_than_the_probe_and_is_saved_whole(name, kind, tmp_path):
    data, model = TARGETS[kind], fitted(name)
    tuned = finetune(model, data, steps=6)
    if name != "structural":
        assert tuned.score_.merit >= probe_score(model.embed(GRAPH, X), Task(data)).merit - 1e-2
    loaded, (graph, x, _) = reopened(tuned, tmp_path), communities(size=80, seed=5)
    assert torch.equal(loaded.predict(GRAPH, X), tuned.predict(GRAPH, X))
    assert torch.equal(loaded.predict(graph, x), tuned.predict(graph, x))
    assert loaded.answers_ == tuned.answers_ and loaded.score_.to_json() == tuned.score_.to_json()
    assert loaded.answers_.kind == kind and (kind != "classes" or loaded.answers_.names == ["a", "b", "c"])


@pytest.mark.parametrize("name", WITH_ENCODER)
@pytest.mark.parametrize("sampled", [False, True])
def test_the_encoder_learns_but_for_its_frozen_stages(name, sampled, monkeypatch):
    monkeypatch.setattr(objective, "MAX_NODE_VALUES", 0 if sampled else 2**28)
    model = fitted(name, readout="last")
    before = model.network_.encoder.stages()[0].state_dict()
    for freeze in (0, 1):
        tuned = finetune(model, DATA, steps=20, freeze=freeze, lr=0.02)
        after = tuned.network_.encoder.stages()[0].state_dict()
        assert all(torch.equal(after[key], before[key]) for key in before) == bool(freeze)
        assert tuned.score_.valid > 50


@pytest.mark.parametrize("task", ["node", "link"])
def test_a_sample_of_every_neighbour_trains_as_the_whole_graph_does(task, monkeypatch):
    model = fitted("ftgcl", num_layers=2, fanouts=(-1, -1))
    whole = finetune(model, DATA, task, steps=4, dropout=0)
    monkeypatch.setattr(objective, "MAX_NODE_VALUES", 0)
    sampled = finetune(model, DATA, task, steps=4, dropout=0)
    close(torch.tensor(sampled.history_.losses), torch.tensor(whole.history_.losses), 1e-3)
    with pytest.raises(dglgcl.InputError, match="on the whole graph"):
        finetune(fitted("structural"), DATA, task)


@pytest.mark.parametrize("name", METHODS)
def test_no_model_sees_the_held_out_links(name, tmp_path):
    seen, pairs, _ = link_task(GRAPH, 0)
    tuned = finetune(fitted(name), DATA, "link", steps=3)
    blind = finetune(fitted(name, dataclasses.replace(DATA, graph=seen)), DATA, "link", steps=3)
    assert torch.equal(reopened(tuned, tmp_path).predict(seen, X, pairs=pairs), blind.predict(seen, X, pairs=pairs))


@pytest.mark.parametrize("name", WITH_ENCODER)
def test_the_baseline_owes_nothing_to_pre_training(name):
    models = fitted(name), fitted(name, lr=0.1)
    for pretrained in (True, False):
        first, second = (finetune(model, DATA, pretrained=pretrained, steps=2).predict(GRAPH, X) for model in models)
        assert torch.equal(first, second) != pretrained


@pytest.mark.parametrize("name", ["sail", "propagation"])
def test_test_labels_choose_nothing(name):
    model, test = fitted(name), Task(DATA).split.test
    shuffled = dataclasses.replace(DATA, labels=CLASSES.index_put((test,), CLASSES[test].roll(1)))
    assert torch.equal(*(finetune(model, data, steps=10).predict(GRAPH, X) for data in (DATA, shuffled)))


def mixed_table():
    colours = [["red", "green", "blue"][at] for at in CLASSES]
    return Dataset("table", GRAPH, pa.table({"size": X[:, 0].numpy(), "colour": colours}), CLASSES)


def heterograph():
    nodes = torch.arange(100)
    edges = {("user", "buys", "item"): (nodes, nodes), ("user", "knows", "user"): (nodes, nodes.roll(2))}
    graph = dgl.heterograph(edges)
    graph.nodes["user"].data["feat"], graph.nodes["item"].data["feat"] = X[:100], X[100:, :3]
    return Dataset("typed", graph, None, CLASSES)


def molecules():
    graphs, labels = collection(60, molecules=True)
    return Dataset("molecules", graphs, None, labels)


def rows_alone():
    return dataclasses.replace(DATA, graph=None)


@pytest.mark.parametrize(
    ("name", "load"),
    [
        *((name, load) for name in ("sail", "structural") for load in (mixed_table, heterograph)),
        ("autogcl", molecules),
        ("structural", molecules),
        ("sublime", rows_alone),
        ("propagation", rows_alone),
    ],
)
def test_every_kind_of_data(name, load, tmp_path):
    tuned = finetune(fitted(name, data := load()), data, steps=30)
    chances = reopened(tuned, tmp_path).predict(data.graph, data.features)
    test = Task(data).split.test
    assert torch.equal(chances, tuned.predict(data.graph, data.features))
    assert tuned.score_.test() == pytest.approx(100 * float((chances.argmax(1) == data.labels)[test].float().mean()))
    assert load is not mixed_table or tuned.score_.test() > 80


@pytest.mark.parametrize("name", ["sail", "structural"])
def test_the_links_of_a_heterograph(name):
    tuned = finetune(fitted(name, data := heterograph()), data, "link", steps=2)
    close(tuned.predict(data.graph, data.features, pairs=[[0, 1], [100, 150]]).sum(1), torch.ones(2))


class Normed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(12, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout())

    def forward(self, blocks, x):
        return self.layers(x)[: blocks[-1].num_dst_nodes()]


def test_your_own_encoder(tmp_path):
    model = fitted("ftgcl", encoder=Normed(), num_layers=1, readout="last")
    tuned = finetune(model, DATA, steps=5, freeze=1)
    assert torch.equal(tuned.network_.encoder.module.layers[1].running_mean, model.encoder_.layers[1].running_mean)
    assert torch.equal(reopened(tuned, tmp_path, encoder=Normed()).predict(GRAPH, X), tuned.predict(GRAPH, X))
    with pytest.raises(dglgcl.InputError, match="needs encoder="):
        reopened(tuned, tmp_path)


def test_other_files_are_named(tmp_path):
    fitted("propagation").save(tmp_path / "model.safetensors")
    (tmp_path / "torn").write_bytes(b"torn")
    for name, message in [("", "no fine-tuned network"), ("model.safetensors", "load opens"), ("torn", "damaged")]:
        with pytest.raises(dglgcl.InputError, match=message):
            load_tuned(tmp_path / name)
