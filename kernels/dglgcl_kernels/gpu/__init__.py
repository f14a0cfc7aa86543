"""The backend for CUDA tensors: Triton, or torch where that is already fast. `cpu` documents their arguments."""

from .attention import attention, attention_gradient
from .contrast import contrast_blocks
from .duplicates import hash_rows, spread_neighbors
from .gating import gate, gate_gradient
from .negatives import sample_non_neighbors
from .norms import batch_norm, batch_norm_gradient
from .products import row_sums, sddmm, spmm
from .rectifiers import rectify, rectify_gradient
from .rowwise import keep_mask, relu_dropout, relu_dropout_gradient, take_columns, unit_rows, unit_rows_gradient
from .sampling import pick_entries, relabel
from .sparse_rows import sparse_dots, sparse_mix, sparse_product
from .structure import counting_sort, entry_rows, row_entries, select, union
from .topk import merge_tile, search
