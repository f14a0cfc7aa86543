import dataclasses

import pytest
import torch
from sklearn import model_selection, svm

from dglgcl import SAIL, AutoGCL, InputError, Propagation, StructuralPretraining, evaluate, finetune
from dglgcl._utils.randomness import Draws
from dglgcl.data import Dataset
from dglgcl.evaluation import Task
from dglgcl.evaluation.svm import PENALTIES, svm_score
from dglgcl.finetuning.targets import link_task
from tests.support import collection, communities, dense_graph, randn


@pytest.fixture(scope="module")
def model():
    return StructuralPretraining(device="cpu", out_dim=8, num_layers=2, num_graphs=4, max_nodes=100, steps=4).fit()


def one_graph():
    graph, x, labels = communities(size=200)
    return Dataset("toy", graph, x, 10 * labels)


def many_graphs():
    graphs, labels = collection(100)
    return Dataset("toys", graphs, None, labels)


@pytest.mark.parametrize("freeze", [0, 1, 2, 3])
def test_the_boundary_freezes_weights_and_statistics_and_the_model_is_not_changed(model, freeze):
    before = {name: value.clone() for name, value in model.network_.encoder.state_dict().items()}
    tuned = finetune(model, one_graph(), freeze=freeze, steps=3).network_.encoder.state_dict()
    changed = {name.partition(".")[0] for name in before if not torch.equal(tuned[name], before[name])}
    assert changed == {*["input", "block0", "block1"][freeze:], "mixtures", "scales"}
    assert all(torch.equal(value, before[name]) for name, value in model.network_.encoder.state_dict().items())


@pytest.mark.parametrize("data", [one_graph(), many_graphs()], ids=["node", "graph"])
@pytest.mark.parametrize("kind", ["structural", "autogcl"])
def test_it_learns_predicts_and_never_reads_test_labels(model, data, kind):
    model = (
        model
        if kind == "structural"
        else AutoGCL(hidden_dim=16, num_layers=2, steps=2, seed=1).fit(data.graph, data.features)
    )
    tuned, test = finetune(model, data, steps=40), Task(data).split.test
    chances = tuned.predict(data.graph, data.features)
    right = tuned.classes_[chances.argmax(1)] == data.labels
    assert tuned.score_.test() == pytest.approx(100 * right[test].float().mean().item()) and tuned.score_.test() > 65
    shuffled = dataclasses.replace(data, labels=data.labels.index_put((test,), data.labels[test].roll(1)))
    assert torch.equal(finetune(model, shuffled, steps=40).predict(data.graph, data.features), chances)
    assert not torch.equal(
        finetune(model, data, steps=40, pretrained=False).predict(data.graph, data.features), chances
    )


def test_links(model):
    data = one_graph()
    seen, pairs, task = link_task(data.graph, 0)
    assert not dense_graph(seen)[tuple(pairs[:, task.labels == 1])].any()
    assert task.labels[task.split.train].sum() == pytest.approx(0.1 * seen.num_edges() / 2 / 0.75, rel=0.1)
    tuned = finetune(model, data, "link", steps=40)
    assert tuned.score_.test() > 65 and tuned.predict(seen, data.features, pairs=pairs[:, :5]).shape == (5, 2)


def test_mistakes_are_named(model):
    data = one_graph()
    for attempt, message in [
        (lambda: finetune(model, data, freeze=4), "freeze=4 is more than this encoder's 3"),
        (lambda: finetune(model, data, "graph"), "'node' or 'link' for one graph"),
        (lambda: finetune(SAIL(epochs=0).fit(data.graph, data.features), many_graphs()), "SAIL takes one graph"),
        (lambda: finetune(Propagation().fit(data.graph, data.features), data, freeze=1), "encoder's 0 stages"),
        (lambda: finetune(SAIL(), data), "not fitted"),
        (lambda: finetune(model, data, "link", steps=1).predict(data.graph, pairs=[[0, 1], [2]]), "2 and 1 nodes"),
        (lambda: finetune(model, data, steps=1).predict(data.graph), "with 12 features"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_the_svm_is_scikit_learns_nested_search():
    labels = torch.arange(80) % 2
    x, order = randn(80, 3) + labels[:, None], Draws(0, "svm").subset(80, 80)
    inner, outer = (model_selection.StratifiedKFold(count, shuffle=True, random_state=0) for count in (5, 10))
    search = model_selection.GridSearchCV(
        svm.SVC(gamma=1 / 3 / x.double().var(correction=0).item()), {"C": PENALTIES}, cv=inner
    )
    expected = model_selection.cross_val_score(search, x[order].double(), labels[order], cv=outer).mean()
    assert svm_score(x, labels).test() == pytest.approx(100 * expected)


def test_a_model_that_saw_other_labels_is_not_scored():
    data = many_graphs()
    model = AutoGCL(hidden_dim=4, epochs=0).fit(data.graph, labels=data.labels)
    with pytest.raises(InputError, match="could leak"):
        evaluate(model, data)
    with pytest.raises(InputError, match="could leak"):
        finetune(model, data)
    data, known = dataclasses.replace(data, labels=2 * data.labels + 1), torch.full((100,), -1)
    known[Task(data).split.train] = data.labels[Task(data).split.train]
    model = AutoGCL(hidden_dim=8, num_layers=2, steps=30, lr=0.01).fit(data.graph, labels=known)
    assert evaluate(model, data)["classifier"]["trained"]["test"] > 60


def test_a_model_that_saw_the_held_out_edges_is_pre_trained_again():
    data, model = one_graph(), StructuralPretraining(out_dim=4, num_layers=1, steps=2)
    seen = link_task(data.graph, 3)[0]
    tuned = finetune(model.fit(data.graph), data, "link", split=3, steps=1)
    assert torch.equal(tuned.model.embed(seen), model.fit(seen).embed(seen))
