"""Graph encoders and their layers. They take a block for each hop, from the input layer to the seeds."""

from .basis import OWN_WIDTH, Basis
from .convolutions import Activation, ConvolutionStack, Layer, operator_for
from .custom import CustomEncoder, describe_part
from .dense import Dense, Init, PredictionHead, ProjectionHead, Relu, confine_, new_weight
from .gcn import GCN
from .gin import GIN, edge_sums
from .inference import AdaptableEncoder, Encoder, embed_graphs, embed_nodes, reach_too_far
from .norm import Norm, calibrating
from .positions import Positions
from .readout import NEAR_HOPS, PATH, Readout, Scales, along, ranges, regions
