"""Graph encoders and their layers. They take a block for each hop, from the input layer to the seeds."""

from .convolutions import ConvolutionStack
from .dense import Dense, PredictionHead, ProjectionHead, Relu
from .gcn import GCN
from .inference import Allocate, Encoder

__all__ = ["GCN", "Allocate", "ConvolutionStack", "Dense", "Encoder", "PredictionHead", "ProjectionHead", "Relu"]
