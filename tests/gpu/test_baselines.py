"""The baselines that `benchmarks.gpu` times keep their tensors on the device, and have the CPU's loss."""

import pytest
import torch

from benchmarks.baselines.backends import Backend, Pyg
from benchmarks.cases import CASES
from dglgcl.methods import METHODS
from dglgcl.methods.base import start
from dglgcl.objective import Batch
from tests.support import close, communities


class ByGathering(Backend):
    """The simulated device has no sparse tensors."""

    def product(self, layout, values, x):
        return x.new_zeros(layout.shape[0], x.shape[1]).index_add_(
            0, layout.rows, values[:, None] * layout.at_columns(x)
        )

    def dots(self, layout, by_row, by_column):
        return (layout.at_rows(by_row) * layout.at_columns(by_column)).sum(1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("sail", {"fanouts": (-1, -1, -1), "set_size": 2}),
        ("ftgcl", {"fanouts": (-1, -1), "views": ["feature"], "k": 2, "cache": False}),
        ("autogcl", {"fanouts": (-1, -1)}),
        ("structural", {"num_layers": 2}),
    ],
)
def test_a_baselines_step_is_the_cpus(device, name, settings):
    (graph, x, _), losses = communities(size=16, width=4), []
    for site, backend in ((torch.device("cpu"), Pyg()), (device, Pyg() if device.type == "cuda" else ByGathering())):
        model = METHODS[name](device=site, batch_size=8, out_dim=8, **settings | CASES[name].steady)
        model = model if name == "structural" else model.set_params(readout="last")
        schedule = start(model, inputs := model.inputs(graph, x))
        peer = CASES[name].peer(model.new_objective(inputs, schedule), schedule, backend)
        peer.requires_grad_()  # A copy on the simulated device loses that.
        # These draws would differ between the devices.
        peer.draw = lambda size, *shape, site=site: torch.full(shape, size - 1, device=site)
        peer.choose = lambda logits: logits.softmax(0)
        torch.manual_seed(0)
        (loss := peer.loss(Batch(torch.arange(8, device=site), full_graph=False))).backward()
        losses.append(loss.cpu())
    close(*losses, 1e-3)
