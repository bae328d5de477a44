"""Weighted votes, added in the order of the voters so that ties are the same on every device."""

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import Array, lane_items
from gpuclassic._backend.kernels.launch import kernel, op


@op
def tally(choices: Array, weights: Array, classes: int) -> Array:
    """The float64 weight that each row of ``choices`` gives to each class."""
    device = device_of(choices)
    xp, every = device.xp, device.arange(classes)
    totals = device.zeros((choices.shape[0], classes), xp.float64)
    for voter in range(choices.shape[1]):
        totals += xp.where(
            choices[:, voter : voter + 1] == every, weights[:, voter : voter + 1], 0.0
        )
    return totals


@kernel(lanes=128)
def _tally(totals: Array, choices: Array, weights: Array) -> None:
    for i in lane_items():
        for voter in range(choices.shape[1]):
            totals[i, choices[i, voter]] += weights[i, voter]


@tally.fast
def _tally_fast(choices: Array, weights: Array, classes: int) -> Array:
    device = device_of(choices)
    totals = device.zeros((choices.shape[0], classes), device.xp.float64)
    _tally.launch(choices.shape[0], totals, device.put(choices), device.put(weights))
    return totals
