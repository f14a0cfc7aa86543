"""Start a Triton kernel on its tensors' device, and the index arithmetic that the kernels share."""

from typing import Any

import torch
import triton
import triton.language as tl


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    """The first argument is a tensor. The kernel joins torch's current stream, and the host does not wait."""
    if 0 not in grid:
        with torch.cuda.device_of(arguments[0]):
            kernel[grid](*arguments, **constants)


def tile_width(width: int, most: int) -> int:
    """A power of two, and at least the 16 that a matrix product needs."""
    return max(16, min(most, triton.next_power_of_2(width)))


def tiles_of_blocks(size: int, blocks: int, rows: int) -> int:
    """The programs that `tile_of_block` needs."""
    return blocks * triton.cdiv(triton.cdiv(size, blocks), rows)


@triton.jit
def own_rows(size: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    return rows, rows < size


@triton.jit
def row_spans(starts: tl.tensor, rows: tl.tensor, live: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Where each sparse row's entries start and stop. A row that is not live is empty."""
    return tl.load(starts + rows, live, 0), tl.load(starts + rows + 1, live, 0)


@triton.jit
def block_range(size: tl.tensor, block: tl.tensor, blocks: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """As `torch.tensor_split` cuts."""
    start = block * (size // blocks) + tl.minimum(block, size % blocks)
    return start, start + size // blocks + (block < size % blocks).to(tl.int32)


@triton.jit
def tile_of_block(size: tl.tensor, blocks: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's block, its rows, and which of them lie inside the block."""
    tiles = tl.num_programs(0) // blocks
    block = tl.program_id(0) // tiles
    start, stop = block_range(size, block, blocks)
    rows = start + tl.program_id(0) % tiles * ROWS + tl.arange(0, ROWS)
    return block, rows, rows < stop


@triton.jit
def cells(rows: tl.tensor, columns: tl.tensor, width: tl.tensor) -> tl.tensor:
    """Offsets into a contiguous matrix, which may have more than 2^31 elements."""
    return rows.to(tl.int64)[:, None] * width + columns[None, :]


@triton.jit
def load_rows(matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, columns: tl.tensor, width: tl.tensor) -> tl.tensor:
    return tl.load(matrix + cells(rows, columns, width), live[:, None] & (columns < width)[None, :], 0.0)


@triton.jit
def load_columns(vector: tl.tensor, columns: tl.tensor, width: tl.tensor) -> tl.tensor:
    """A value for each column, as a row that broadcasts over a tile."""
    return tl.load(vector + columns, columns < width, 0.0)[None, :]


@triton.jit
def store_rows(
    matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, columns: tl.tensor, width: tl.tensor, values: tl.tensor
) -> None:
    tl.store(matrix + cells(rows, columns, width), values, live[:, None] & (columns < width)[None, :])


@triton.jit
def inner_products(
    matrix: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    others: tl.tensor,
    others_live: tl.tensor,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """A tile of matrix @ matrix.T on the tensor cores. Three TF32 products give float32 its full precision."""
    tile = tl.zeros((rows.shape[0], others.shape[0]), tl.float32)
    for first in range(0, WIDTH, DEPTH):
        columns = first + tl.arange(0, DEPTH)
        own = load_rows(matrix, rows, live, columns, WIDTH)
        offered = load_rows(matrix, others, others_live, columns, WIDTH)
        tile = tl.dot(own, tl.trans(offered), tile, input_precision="tf32x3")
    return tile
