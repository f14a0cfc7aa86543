"""The CPU's random hashes, bit for bit, so that a seed gives the same masks and samples on both devices."""

import math

import triton
import triton.language as tl


def chance_bound(rate: float) -> int:
    """`random_bits` is at least this with chance 1 - rate. A float argument would lose digits."""
    return math.ceil(rate * 2**53)


@triton.jit
def mix(seed: tl.tensor, position: tl.tensor) -> tl.tensor:
    z = seed.to(tl.uint64) + (position.to(tl.uint64) + 1) * 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


@triton.jit
def random_bits(seed: tl.tensor, position: tl.tensor) -> tl.tensor:
    """A uniform number below 2^53."""
    return (mix(seed, position) >> 11).to(tl.int64)


@triton.jit
def mix32(key: tl.tensor, position: tl.tensor) -> tl.tensor:
    z = key + position.to(tl.uint32) * 0x9E3779B9
    z = (z ^ (z >> 16)) * 0x85EBCA6B
    z = (z ^ (z >> 13)) * 0xC2B2AE35
    return z ^ (z >> 16)


@triton.jit
def below(seed: tl.tensor, position: tl.tensor, bound: tl.tensor) -> tl.tensor:
    return (((mix(seed, position) >> 32) * bound.to(tl.uint64)) >> 32).to(tl.int32)
