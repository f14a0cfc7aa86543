"""Every row's nearest others, through the library's search."""

from typing import Any

import torch
from numpy.typing import NDArray

from dglgcl._utils.devices import place, resolve_device
from dglgcl._utils.progress import Progress
from dglgcl._utils.runtime import Runtime
from dglgcl.knn import nearest_neighbors
from dglgcl_kernels import Pattern, reusing_memory, sddmm, unit_rows


@torch.no_grad()
@reusing_memory()
def nearest_rows(
    vectors: NDArray[Any], rows: NDArray[Any], k: int, device: str, progress: Progress
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Among `rows`, with the cosines."""
    chosen = place(torch.from_numpy(vectors if len(rows) == len(vectors) else vectors[rows]), resolve_device(device))
    found = nearest_neighbors(chosen, k, runtime=Runtime(progress=progress)).ids
    cosines = sddmm(Pattern.from_table(found, len(rows)), unit_rows(chosen)).view(found.shape)
    return rows.astype("int32")[found.cpu().numpy()], cosines.cpu().numpy()
