"""What each rank of two simulated machines runs for test_ranks.py, in its machine's folder."""

import torch

import dglgcl
from dglgcl._utils import runtime
from dglgcl._utils.ranks import joined_ranks

runtime._ROWS_AT_ONCE = 16
with dglgcl.together():
    shared = runtime.Runtime(ranks := joined_ranks())
    array = shared.by_rows(torch.device("cpu"), 64, 1, lambda *_: torch.tensor(-1.0))
    shared.fill_own(array, lambda *_: torch.tensor(ranks.rank))
    ranks.wait_for_all()
    seen = {"own": array[::16, 0].tolist()}
    ranks.wait_for_all()
    seen["filled"] = shared.complete(array)[::16, 0].tolist()
    for name in ("sail", "sublime"):
        dglgcl.train_run(dglgcl.methods.METHODS[name](batch_size=25, epochs=2, out_dim=16), "toy.npz", name)
    data = dglgcl.load_dataset("toy.npz")
    seen["embedded"] = dglgcl.Propagation().fit(data.graph, data.features).embed(data.graph, data.features).mul_(2)
    torch.save(seen, f"rank{ranks.rank}")
