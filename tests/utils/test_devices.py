from unittest.mock import patch

import pytest
import torch

from dglgcl import SUBLIME, InputError, knn_graph
from dglgcl._utils.devices import resolve_device
from dglgcl.methods.sublime.objective import SublimeObjective
from tests.support import communities


def with_cards(count, capability=(9, 0)):
    return patch.multiple(
        torch.cuda,
        is_available=lambda: count > 0,
        device_count=lambda: count,
        current_device=lambda: 0,
        get_device_capability=lambda index: capability,
    )


def test_auto_takes_cuda_when_there_is_one():
    pytest.importorskip("triton")
    with with_cards(0):
        assert resolve_device("auto") == torch.device("cpu")
    with with_cards(2):
        assert [str(resolve_device(name)) for name in ("auto", "cuda:1", "cpu")] == ["cuda:0", "cuda:1", "cpu"]
    with with_cards(1, (7, 5)), pytest.warns(match="on the CPU, because .* capability"):
        assert resolve_device("auto") == torch.device("cpu")


@pytest.mark.parametrize(
    ("cards", "name", "message"),
    [
        ((0,), "cuda", "'cuda' was asked for"),
        ((2,), "cuda:2", "the last is 'cuda:1'"),
        ((1, (7, 5)), "cuda", "compute capability 8.0"),
        ((1,), "gpu", "device must be"),
        ((1,), "cuda:x", "device must be"),
    ],
)
def test_an_unusable_device_is_an_error(cards, name, message):
    with with_cards(*cards):
        with pytest.raises(InputError, match=message):
            SUBLIME(device=name)
        with pytest.raises(InputError, match=message):
            knn_graph(torch.eye(3), 1, device=name)


@pytest.mark.parametrize(("batch_size", "advice"), [(None, "set batch_size"), (20, "lower batch_size from 20")])
def test_running_out_of_memory_names_the_setting_to_lower(batch_size, advice):
    graph, x, _ = communities()
    with (
        patch.object(SublimeObjective, "loss", side_effect=torch.cuda.OutOfMemoryError()),
        pytest.raises(InputError, match=f"ran out of memory; {advice}"),
    ):
        SUBLIME(batch_size=batch_size).fit(graph, x)
