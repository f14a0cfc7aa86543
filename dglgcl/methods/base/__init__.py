"""What all methods share.

`Hooks` is what a method's author writes, and `Method` adds the verbs that users call. Those hand the model to
`trainer`, `embedding` and `storage`.
"""

from .arguments import Options, WithSampler, keywords_from
from .defaults import ENCODER_OUTPUT, HUGE_FROM, ogb_presets, scaled_edge_signal, self_weight_for, size_defaults
from .embedding import encode, encode_into
from .estimator import CheckpointsLike, Method
from .fit import fit_of
from .hooks import Hooks
from .network import Network
from .node_method import GraphLearner, NodeMethod
from .node_settings import NodeSettings, ReadoutSettings, ResolvedInput, encoder_width, node_defaults
from .storage import MODEL_FILE, read_model, restore_model, stored_model, write_model
from .trainer import (
    describe_job,
    fitted_copy,
    note_labels_read,
    start,
    unfitted_copy,
    was_fitted_on,
    with_earlier_defaults,
)
from .warm_start import inputs_reader
