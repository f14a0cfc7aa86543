"""Sparse matrices inside a module's `state_dict`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from dglgcl_kernels import Pattern, SparseMatrix, copied


class SparseState(nn.Module):
    """A symmetric pattern with named tensors. Unlike buffers, they may change size and still be loaded."""

    pattern: Pattern

    def __init__(self, matrix: SparseMatrix, **tensors: Tensor) -> None:
        super().__init__()
        self.set(matrix, **tensors)

    def set(self, matrix: SparseMatrix, **tensors: Tensor) -> None:
        self.pattern = matrix.pattern if matrix.pattern.symmetric else matrix.pattern.as_symmetric()
        self.tensors = {"values": matrix.values, **tensors}

    @property
    def matrix(self) -> SparseMatrix:
        return SparseMatrix(self.pattern, self.tensors["values"])

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "SparseState":
        self.pattern, self.tensors = self.pattern.moved(fn), {name: fn(t) for name, t in self.tensors.items()}
        return self

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        arrays = {"indptr": self.pattern.indptr, "indices": self.pattern.indices, **self.tensors}
        destination.update({prefix + name: tensor for name, tensor in arrays.items()})

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        own = {key.removeprefix(prefix): t for key, t in state_dict.items() if key.startswith(prefix)}
        found = {name: copied(t, device=self.pattern.device) for name, t in own.items()}
        indptr, indices = found.pop("indptr"), found.pop("indices")
        pattern = Pattern(indptr, indices, len(indptr) - 1)
        pattern.check()
        self.set(SparseMatrix(pattern, found.pop("values")), **found)
