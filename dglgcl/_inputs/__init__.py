"""Users' graphs and features: checks, names and ids, scaling, and collections."""

from dglgcl._utils.node_ids import (
    as_node_ids,
    as_text,
    match_key,
    numbered,
    packed,
    packed_table,
    places,
    repeated,
    unpacked,
    unpacked_table,
    with_type,
    without_type,
)

from .collections import MAX_CATEGORIES, Graphs, batched, collect, is_collection, members_of, with_labels
from .columns import KIND, Encoded, TableEncoder, as_table, encoded, kind_of, needs_encoding, numbers_in
from .features import check_features, is_table, stacked
from .heterographs import flattened, from_pyg_heterograph, is_heterograph, is_pyg_heterograph
from .inputs import Inputs, unpacked_graph
from .row_numbers import row_numbers, whole_numbers
from .scaling import Scaler, Scaling, choose_scaling
from .schema import (
    ROW_IDS,
    Names,
    column_names,
    describe_features,
    graph_ids,
    id_texts,
    in_column_order,
    in_node_order,
    row_ids,
    rows_with_ids,
)
from .types import Types, TypeSchema, checked_types, role_width
