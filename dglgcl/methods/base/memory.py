"""Lower bounds for the memory and the disk of a fit, from the settings that the methods name alike."""

from dglgcl._inputs import Inputs
from dglgcl._utils.budget import is_large_job, require_disk, scratch_folder
from dglgcl._utils.limits import require_memory
from dglgcl.encoders import OWN_WIDTH
from dglgcl.settings import TrainingSettings
from dglgcl_kernels import count_blocks

_FLOAT = 4
_COPIES_OF_A_WEIGHT = 4  # With its gradient and Adam's two moments.
_ARRAYS_FOR_A_LAYER = 3  # Two views, and a gradient.
_BYTES_FOR_A_PAIR = 24
_BYTES_OF_THE_PROCESS, _BYTES_FOR_A_NODE = 2**29, 40
_ARRAYS_OF_THE_READOUT = 4  # A node's own vector, its two ranges, and the hop in between.


def check_large_job(settings: TrainingSettings, inputs: Inputs, in_steps: int) -> None:
    """What is read in order may stay on disk. What a pass or a step reads at random must fit in memory."""
    if not is_large_job():
        return
    s, (nodes, features) = settings.model_dump(), inputs.features.shape
    has_readout = getattr(settings, "readout", None) == "multiscale"
    array = _FLOAT * nodes * (min(features + s["proximity_dim"], OWN_WIDTH) if has_readout else s.get("out_dim", 1))
    own = inputs.runtime.ranks.on_this_machine * (_BYTES_OF_THE_PROCESS + _BYTES_FOR_A_NODE * nodes)
    what = f"{'training on' if in_steps > array else 'embedding'} {nodes:,} nodes"
    require_memory(own + max(array, in_steps), what, "allow more with --memory, or use fewer columns")
    on_disk = _ARRAYS_OF_THE_READOUT * array * has_readout + _FLOAT * len(inputs) * s.get("out_dim", 1)
    require_disk(on_disk, what, scratch_folder())


def check_memory(settings: TrainingSettings, inputs: Inputs) -> None:
    s, (nodes, features) = settings.model_dump(), inputs.features.shape
    out = s.get("encoder_dim") or s.get("out_dim", 1)
    widths = [*[s.get("hidden_dim") or out] * min(s.get("num_layers", 1) - 1, 2**20), out]
    weights = sum(a * b for a, b in zip([features, *widths], [*widths, s.get("proj_dim", 0)], strict=True))
    sizes = ", ".join(
        f"{name}={s[name]}"
        for name in ("num_layers", "hidden_dim", "encoder_dim", "out_dim", "proj_dim")
        if s.get(name)
    )
    if getattr(settings, "readout", None) == "multiscale":
        weights += min(features, OWN_WIDTH) * s["out_dim"]
    require_memory(_FLOAT * _COPIES_OF_A_WEIGHT * weights, "the weights", f"lower {sizes}")
    if s.get("learner") in ("mlp", "gnn") and not getattr(settings, "reads_context", False):
        require_memory(2 * _FLOAT * _COPIES_OF_A_WEIGHT * features**2, "the learner", "set learner='attentive'")
    if (pairs := s.get("candidates") or s.get("k")) and s.get("builds_graph", True):
        advice = f"lower {'k and candidates' if 'candidates' in s else 'k'}"
        each = _FLOAT if is_large_job() else _BYTES_FOR_A_PAIR  # A large job has most of its tables in files.
        require_memory(each * nodes * pairs, f"{pairs:,} neighbours for each node", advice)
    if settings.epochs:
        rows = nodes // count_blocks(len(inputs), settings.batch_size)
        advice = f"{'lower' if settings.batch_size else 'set'} batch_size, or lower {sizes}"
        require_memory(_FLOAT * _ARRAYS_FOR_A_LAYER * rows * sum(widths), f"a step on {rows:,} nodes", advice)
