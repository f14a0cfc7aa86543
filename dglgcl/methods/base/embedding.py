"""A fitted model's embeddings of checked inputs, in memory or in a file."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglgcl._inputs import Inputs, row_numbers
from dglgcl._utils.devices import explaining_out_of_memory
from dglgcl._utils.files import save_array, writing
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
    """One rank writes the .npy file, and maps it. The arrays in between go to its folder."""
    runtime = inputs.runtime
    with writing(path):
        if runtime.ranks.leads:
            path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.parent if path.parent.is_dir() else Path(tempfile.gettempdir())
        vectors = encode(model, inputs.using(replace(runtime, scratch_folder=scratch)), nodes)
    if not runtime.ranks.leads:
        return vectors
    with runtime.progress.task(f"Writing {path.name}"):
        save_array(path, vectors.cpu().numpy())
    return torch.from_numpy(np.load(path, mmap_mode="c"))
