"""Random numbers that are the same on every device.

A draw comes from a host generator, or from hashing a seed with a counter. It never comes from a
device's own stream.
"""

import numpy as np

from gpuclassic._backend.kernels.language import Value, formula, like


def draw_seed(generator: np.random.RandomState) -> int:
    return int(generator.randint(0, 1 << 63, dtype=np.int64))


@formula
def hashed(seed: Value, counter: Value) -> Value:
    """Output number ``counter``, from 0, of SplitMix64 started at ``seed``. Both are uint64.

    The result can seed another call, which hashes a whole key one word at a time.
    """
    state = seed + (counter + like(1, counter)) * like(0x9E3779B97F4A7C15, counter)
    state = (state ^ (state >> like(30, state))) * like(0xBF58476D1CE4E5B9, state)
    state = (state ^ (state >> like(27, state))) * like(0x94D049BB133111EB, state)
    return state ^ (state >> like(31, state))
