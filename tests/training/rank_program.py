"""What each of two ranks runs for test_ranks.py."""

import sys
from pathlib import Path

import torch

import dglgcl
from dglgcl._training.loop import Training, take_step
from dglgcl._utils import runtime
from dglgcl._utils.randomness import Draws
from dglgcl._utils.ranks import joined_ranks
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import nearest_neighbors
from dglgcl.methods.base.trainer import start
from dglgcl.objective import Schedule
from tests.support import communities, randn

_SUBLIME = {"hidden_dim": 16, "k": 3, "tau": 0.5, "anchor_every": 1, "search_batch_size": 40}
MODELS = {
    "sublime": (dglgcl.SUBLIME, _SUBLIME),
    "sublime-fgp": (dglgcl.SUBLIME, _SUBLIME | {"learner": "fgp"}),
    "ftgcl": (dglgcl.FTGCL, {"proj_dim": 8}),
    "sail": (dglgcl.SAIL, {}),
    "autogcl": (dglgcl.AutoGCL, {"hidden_dim": 16}),
    "structural": (dglgcl.StructuralPretraining, {}),
}
DATA = communities(size=160, noise=1.5)


def new_model(name, **changes):
    method, settings = MODELS[name]
    return method(**settings | {"out_dim": 16, "batch_size": 40, "epochs": 6} | changes)


def first_step(name):
    model = new_model(name)
    inputs = model.inputs(*DATA[:2]).using(Runtime(joined_ranks()))
    schedule = start(model, inputs)
    objective, order = model.new_objective(inputs, schedule), Draws(0, "order").permutation(160)
    with torch.no_grad():
        objective.before_epoch(0, order, Draws(0, "epoch"))
    return objective, schedule.batches(0, order, joined_ranks().rank)


def gradients(objective, batch):
    take_step(objective, [], batch, 0, joined_ranks())
    return {name: p.grad.to_dense() for name, p in objective.named_parameters() if p.grad is not None}


def main(folder):
    shared = Runtime(ranks := joined_ranks())
    results = {
        "neighbors": [nearest_neighbors(randn(3000, 4), 5, exact=exact, runtime=shared).ids for exact in (True, False)]
    }
    for name in MODELS:
        objective, batches = first_step(name)
        model = new_model(name).fit(*DATA[:2], checkpoints=dglgcl.Checkpoints(folder / name, every=0))
        results[name] = {"gradients": gradients(objective, batches[0]), "rows": model.embed(*DATA[:2])}
        if ranks.leads:
            dglgcl.Checkpoints(folder / name).files()[0].unlink()
        results[name]["resumed"] = model.fit(*DATA[:2], checkpoints=folder / name).embed(*DATA[:2])
        model.save(folder / f"{name}.model")
        Training(objective, Schedule.of(model.settings_, 160, ranks.count), model.device, shared).run()
        results[name]["state"] = {key: value for key, value in objective.state_dict().items() if "moments" not in key}
    torch.save(results, folder / f"rank{ranks.rank}")


if __name__ == "__main__":
    runtime._ROWS_AT_ONCE = 64
    with dglgcl.together():
        main(Path(sys.argv[1]))
