"""Random numbers as hashes of (seed, position): they need no state, and do not depend on the threads."""

import numpy as np

from .launch import helper


@helper
def mix(seed: int, position: int) -> np.uint64:
    """The SplitMix64 output function."""
    z = np.uint64(seed) + (np.uint64(position) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(seed: int, position: int) -> float:
    return np.int64(mix(seed, position) >> np.uint64(11)) * 2.0**-53


@helper
def mix32(key: np.uint32, position: int) -> np.uint32:
    """MurmurHash3's finaliser, whose 32-bit products vectorise. The key should come from `mix`."""
    z = np.uint32(key + np.uint32(position) * np.uint32(0x9E3779B9))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(z ^ (z >> np.uint32(16)))


@helper
def below(seed: int, position: int, bound: int) -> np.int64:
    """A uniform whole number under `bound`, which is at most 2^31."""
    return np.int64(((mix(seed, position) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))
