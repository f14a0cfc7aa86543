import numpy as np
import pytest
import torch

import dglgcl
from dglgcl import SUBLIME, InputError
from dglgcl.data import Dataset
from dglgcl.evaluation import Task
from tests.support import communities

IDS = np.arange(60)
PARTS = (IDS[:15], IDS[15:30], IDS[30:])


def task(labels=IDS % 3, split=PARTS, **fields):
    return Task(Dataset("toy", None, torch.zeros(60, 2), labels, split, **fields))


def test_labels_and_splits_in_any_usual_form():
    masks = [np.isin(IDS, part) for part in PARTS]
    for labels, split in [(IDS[:, None] % 3.0, masks), (torch.tensor(IDS % 3).int(), np.array(masks, np.uint8))]:
        ours = task(labels, tuple(split))
        assert torch.equal(ours.labels, task().labels)
        assert [part.tolist() for part in ours.split] == [part.tolist() for part in PARTS]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": IDS * 0.4, "metric": "roc_auc"}, "if they are amounts"),
        ({"labels": IDS[:50]}, "60 nodes"),
        ({"labels": IDS % 2 * 2 - 1}, "fewer than two classes"),
        ({"split": (IDS[:15], IDS[15:30], IDS[10:])}, "train and test splits of toy share 5"),
        ({"labels": IDS < 9, "metric": "roc_auc"}, "both of them in the valid"),
        ({"metric": "f1"}, "metric"),
    ],
)
def test_labels_that_would_give_false_scores_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        task(**options)


def test_an_npz_needs_no_labels_but_its_masks_must_be_masks(tmp_path):
    data = {"node_features": np.eye(60), "edges": np.array([[0, 1]])}
    np.savez(tmp_path / "plain.npz", **data)
    assert dglgcl.load_dataset(tmp_path / "plain.npz").labels is None
    np.savez(tmp_path / "ids.npz", **data, train_masks=PARTS[0], val_masks=PARTS[1], test_masks=PARTS[2])
    with pytest.raises(InputError, match="train_masks"):
        dglgcl.load_dataset(tmp_path / "ids.npz")


def test_inference_mode_features_and_any_array_of_ids():
    graph, x, _ = communities()
    with torch.inference_mode():
        frozen = x.clone()
    model = SUBLIME(epochs=1).fit(graph, frozen)
    assert torch.equal(
        model.embed(graph, x, nodes=IDS.astype(np.uint32)[::-29]), model.embed(graph, x, nodes=[59, 30, 1])
    )
    with pytest.raises(InputError, match="select must return a number"):
        model.fit(graph, x, select=lambda model: float("nan"))
