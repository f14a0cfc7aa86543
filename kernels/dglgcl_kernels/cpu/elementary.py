"""exp and tanh in float32. Unlike the C library's, they vectorise."""

import numpy as np

from .launch import helper
from .simd import float_from_bits

_F = np.float32


@helper
def exp(x: np.float32) -> np.float32:
    """For |x| < 87."""
    twos = np.floor(x * _F(1.442695041) + _F(0.5))
    r = x - twos * _F(0.6931471806)
    series = _F(1 / 24) + r * (_F(1 / 120) + r * _F(1 / 720))
    series = _F(1) + r * (_F(1) + r * (_F(1 / 2) + r * (_F(1 / 6) + r * series)))
    return series * float_from_bits(np.int32((np.int32(twos) + 127) << 23))


@helper
def tanh(x: np.float32) -> np.float32:
    size, square = abs(x), x * x
    series = x * (_F(1) + square * (_F(-1 / 3) + square * (_F(2 / 15) + square * _F(-17 / 315))))
    far = _F(1) - _F(2) / (exp(_F(2) * min(size, _F(10))) + _F(1))
    return series if size < _F(0.2) else far if x > 0 else -far
