"""The formulas of the density kernels, as functions of a power of the distance."""

import math
from typing import NamedTuple

from gpuclassic._backend.kernels.language import (
    Formula,
    Value,
    formula,
    like,
    multiply,
    sqrt,
    where,
)

_RIGHT_ANGLE = math.pi / 2


class Profile(NamedTuple):
    """How a pair of rows becomes a kernel value.

    ``fold`` and then ``convert`` give ``u``, a power of their distance. With no ``height`` the
    value is ``2 ** (-u / reach)``. Otherwise it is ``height(1 - u / reach)``, and 0 from ``reach``.
    """

    fold: Formula
    convert: Formula
    height: Formula | None
    reach: float


@formula
def same(value: Value) -> Value:
    return value


@formula
def root(value: Value) -> Value:
    return sqrt(value)


@formula
def square(value: Value) -> Value:
    return multiply(value, value)


@formula
def step(depth: Value) -> Value:
    return where(depth > like(0, depth), like(1, depth), depth)


@formula
def quarter_sine(depth: Value) -> Value:
    """``sin(depth π / 2)`` by its series, which keeps every digit at the kernel's edge."""
    angle = depth * like(_RIGHT_ANGLE, depth)
    squared = angle * angle
    series = like(1, depth) - squared * like(1 / (20 * 21), depth)
    for k in range(9):
        series = like(1, depth) - squared * like(1 / ((18 - 2 * k) * (19 - 2 * k)), depth) * series
    return angle * series
