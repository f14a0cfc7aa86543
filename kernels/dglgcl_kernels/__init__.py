"""Sparse, contrastive and search kernels for dglgcl: float32 tensors in, float32 tensors out."""

from .attention import attention
from .channels import channel_loss
from .contrast import MIN_TEMPERATURE, contrastive_loss, count_blocks
from .dense import linear, product, rounding_factors
from .duplicates import group_equal_rows, spread_neighbors
from .edges import symmetric_pattern
from .gathering import gather
from .gating import gate_columns
from .matrix import LazyRows, Matrix, SparseMatrix, lazily, row_range, sent, squared_norms, stacked_rows, take_rows
from .memory import (
    MAX_INT32,
    allocating_with,
    by_blocks,
    copied,
    drop_freed,
    new_array,
    new_floats,
    offset_type,
    offsets,
    reusing_memory,
)
from .negatives import sample_non_neighbors
from .norms import NORM_EPSILON, batch_norm_
from .partition import induced, partition
from .pattern import Pattern
from .products import matmul, pair_scores, sddmm, spmm
from .rectifiers import elu_, prelu
from .rescaled import Rescaled, sparing, unweighted
from .rowwise import inverse_sqrt, keep_mask, relu_dropout_, take_columns, unit_rows
from .sampling import HostSampler, Neighborhood, Sampler, sample_entries
from .subtrees import ego_members, subtree_labels, walk_members
from .topk import TopK, best_columns, kth_smallest

__all__ = [
    "MAX_INT32",
    "MIN_TEMPERATURE",
    "NORM_EPSILON",
    "HostSampler",
    "LazyRows",
    "Matrix",
    "Neighborhood",
    "Pattern",
    "Rescaled",
    "Sampler",
    "SparseMatrix",
    "TopK",
    "allocating_with",
    "attention",
    "batch_norm_",
    "best_columns",
    "by_blocks",
    "channel_loss",
    "contrastive_loss",
    "copied",
    "count_blocks",
    "drop_freed",
    "ego_members",
    "elu_",
    "gate_columns",
    "gather",
    "group_equal_rows",
    "induced",
    "inverse_sqrt",
    "keep_mask",
    "kth_smallest",
    "lazily",
    "linear",
    "matmul",
    "new_array",
    "new_floats",
    "offset_type",
    "offsets",
    "pair_scores",
    "partition",
    "prelu",
    "product",
    "relu_dropout_",
    "reusing_memory",
    "rounding_factors",
    "row_range",
    "sample_entries",
    "sample_non_neighbors",
    "sddmm",
    "sent",
    "sparing",
    "spmm",
    "spread_neighbors",
    "squared_norms",
    "stacked_rows",
    "subtree_labels",
    "symmetric_pattern",
    "take_columns",
    "take_rows",
    "unit_rows",
    "unweighted",
    "walk_members",
]
