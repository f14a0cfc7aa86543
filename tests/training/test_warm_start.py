import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import dglgcl
from dglgcl import InputError
from tests.support import collection, communities

METHODS = [dglgcl.SAIL, dglgcl.SUBLIME, dglgcl.FTGCL, dglgcl.AutoGCL, dglgcl.Propagation, dglgcl.StructuralPretraining]


@pytest.mark.parametrize("has_features", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_old_nodes_stay_comparable_as_the_graph_grows(method, has_features, tmp_path):
    graph, x, _ = communities(size=200)
    old, features = dgl.node_subgraph(graph, range(180)), (x[:180], x) if has_features else (None, None)
    method(steps=8, out_dim=32).fit(old, features[0]).save(tmp_path / "model")
    before = (model := dglgcl.load(tmp_path / "model")).embed(old, features[0])
    if not model.reads_features:  # Its roles change with the edges, before any training.
        before = model.set_params(lr=0.0003).embed(graph)[:180]
    after = model.set_params(epochs=2).fit(graph, features[1], warm_start=True).embed(graph, features[1])
    centred = (rows - rows.mean(0) for rows in (before, after[:180]))
    assert len(after) == 200 and torch.cosine_similarity(*centred).mean() > 0.8
    model.save(tmp_path / "model")
    assert torch.equal(dglgcl.load(tmp_path / "model").embed(graph, features[1]), after)


def test_it_trains_on_from_the_weights():
    graph, x, _ = communities()
    model = dglgcl.FTGCL(epochs=20).fit(graph, x, warm_start=True)
    first, vectors = model.history_.losses, model.embed(graph, x)
    assert torch.equal(model.set_params(epochs=0).fit(graph, x, warm_start=True).embed(graph, x), vectors)
    more = model.set_params(epochs=20).fit(graph, x, warm_start=True).history_.losses
    assert more[0] < first[0] and np.mean(more) < np.mean(first)


def test_by_default_it_is_short():
    graph, x, _ = communities(size=200)
    model = dglgcl.SAIL(batch_size=4).fit(graph, x)
    assert (len(model.history_.losses), len(model.fit(graph, x, warm_start=True).history_.losses)) == (50, 10)


def test_a_collection_and_its_labels():
    graphs, labels = collection(20)
    model = dglgcl.AutoGCL(epochs=1, hidden_dim=8).fit(graphs, labels=labels)
    assert model.fit(graphs, labels=labels, warm_start=True).embed(graphs).isfinite().all()
    with pytest.raises(InputError, match="needs the same ones"):
        model.fit(graphs, labels=1 - labels, warm_start=True)


def test_what_would_change_the_output_is_refused_and_nothing_is_lost():
    graph, x, _ = communities()
    vectors = (model := dglgcl.SAIL(epochs=1, out_dim=16).fit(graph, x)).embed(graph, x)
    with pytest.raises(InputError, match="have 5 columns"):
        model.fit(graph, x[:, :5], warm_start=True)
    with pytest.raises(InputError, match="keeps out_dim=16"):
        model.set_params(out_dim=8).fit(graph, x, warm_start=True)
    assert torch.equal(model.embed(graph, x), vectors)


def test_the_command_keeps_the_settings_and_the_labels_that_were_seen(cli):
    graph, _, labels = communities(size=150)
    edges = pd.DataFrame(np.stack(graph.edges(), 1), columns=["source", "target"])
    edges[edges.min(axis=1) >= 10].to_csv("old.csv", index=False)
    edges.to_csv("new.csv", index=False)
    parts = np.array(["train", "valid", "test", "test", "test"])[np.arange(150) % 5]
    table = pd.DataFrame({"label": labels.numpy(), "split": parts}).rename_axis("id")
    table.to_csv("labels.csv")
    options = "--labels labels.csv --split labels.csv"
    assert cli(f"train sail old.csv {options} --select valid --set out_dim=16 --set steps=4 --out old")[1] is None
    line = f"train sail new.csv {options} --from old --out new"
    assert "a warm start of 4 steps" in cli(line)[0] and dglgcl.open_run("new").embeddings.shape[1] == 16
    assert "trained already" in cli(f"{line} --resume")[0]
    assert "would now be test labels" in cli("evaluate new --split 3")[1]
    assert "has one of SAIL" in cli("train ftgcl new.csv --from old --out other")[1]
    assert "which stays" in cli("train sail new.csv --from old --out old --overwrite")[1]
