"""Each method, with its default training, must beat itself untrained on a graph that leaves it something to learn."""

import pytest

from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL
from dglgcl.data import Dataset
from dglgcl.data.dataset import random_split
from dglgcl.evaluation import Task, probe_score
from tests.support import faint_classes


@pytest.mark.parametrize("method", [SAIL, FTGCL, SUBLIME, AutoGCL])
def test_training_helps(method):
    data = faint_classes()
    tasks = [Task(Dataset("faint", data.graph, None, data.labels, random_split(data.labels, s))) for s in range(8)]

    def accuracy(**settings):
        rows = method(out_dim=16, **settings).fit(data.graph, data.features).embed(data.graph, data.features)
        return sum(probe_score(rows, task).valid for task in tasks) / len(tasks)

    assert accuracy() > accuracy(epochs=0) + 2
