"""Files that a release wrote must open in every later one. Add to `stored/`, and never rewrite what is there."""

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
