"""Random numbers from a seed and a counter, so that no thread depends on another."""

import numpy as np

from ggspatial._kernel import inner_kernel


@inner_kernel
def scramble(seed: int, counter: int) -> int:
    """A new non-negative seed, by the SplitMix64 finaliser of Steele, Lea and Flood."""
    z = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inner_kernel
def uniform(seed: int, counter: int) -> float:
    """A number in [0, 1)."""
    return (scramble(seed, counter) >> 10) * 2.0**-53
