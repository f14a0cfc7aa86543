"""A fitted model's embeddings of checked inputs, in memory or in a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl._inputs import Inputs, row_numbers
from dglgcl._utils.devices import explaining_out_of_memory
from dglgcl._utils.files import atomically, save_array
from dglgcl.encoders import embed_graphs
from dglgcl_kernels import reusing_memory

from .hooks import Hooks

MEMORY_ADVICE = "embed on the CPU into a file with out=, or fewer nodes at a time with nodes="


@torch.no_grad()
@reusing_memory()
def encode(model: Hooks[Any], inputs: Inputs, nodes: Any = None) -> Tensor:
    """The rows stay on the model's device."""
    rows = None if nodes is None else row_numbers(nodes, len(inputs), "nodes").to(model.device)
    if not len(inputs.features):  # Empty graphs have no features to check, and pool to zero.
        return inputs.graph.values.new_zeros(len(inputs if rows is None else rows), model.embedding_dim_)
    if inputs.members is not None:
        return embed_graphs(model.network_.encoder, model.prepare(inputs), rows)
    return model.encode_nodes(inputs, rows)


@explaining_out_of_memory(lambda: MEMORY_ADVICE)
def encode_into(model: Hooks[Any], inputs: Inputs, path: Path, nodes: Any = None) -> Tensor:
    """The result maps the .npy file, which is on rank 0's machine. The readout writes straight into it."""
    if not inputs.runtime.ranks.leads:
        return encode(model, inputs.using(replace(inputs.runtime, output=path)), nodes)
    with atomically(path) as draft:
        vectors = encode(model, inputs.using(replace(inputs.runtime, output=draft)), nodes)
        if not draft.exists():
            with inputs.runtime.progress.task(f"Writing {path.name}"):
                save_array(draft, vectors.cpu().numpy())
        del vectors
    return torch.from_numpy(np.load(path, mmap_mode="c"))
