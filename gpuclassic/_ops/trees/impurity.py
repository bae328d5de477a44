"""The canonical score of a split, under each criterion.

Weights and targets are whole numbers by now. Each side of a split is described by its weight and
by one integer *sum*: of its targets, or of a *term* for each class's weight. Integers add exactly,
so a side's sum does not depend on the order in which its rows came. A higher score is better, and
swapping the sides does not change a bit of it.

``scale`` is a power of two that brings the node's weight between 2³⁰ and 2³¹.
"""

from typing import NamedTuple

from gpuclassic._backend.kernels.language import (
    Array,
    Formula,
    Value,
    exponent,
    formula,
    multiply,
    truncate,
    widen,
)

_ROOT_TWO = 2**0.5
_TWO_OVER_LN_2 = 2.8853900817779268


@formula
def power_below(value: Value) -> Value:
    """The largest power of two that is not above a float64 in (0, 2⁹⁷⁰), by Rump's method."""
    magnified = multiply(value, 4503599627370497.0)  # 2⁵² + 1
    return magnified - multiply(magnified, 0.9999999999999999)  # 1 - 2⁻⁵³


@formula
def _log2(value: Value) -> Value:
    """A series for 2 artanh(z) / ln 2. Each device's own logarithm rounds in its own way."""
    power = power_below(multiply(value, _ROOT_TWO))
    z = (value - power) / (value + power)
    square = multiply(z, z)
    series = multiply(square, 1 / 19)
    for odd in range(17, 1, -2):
        series = multiply(square, series + 1 / odd)
    return exponent(power) + multiply(multiply(z, _TWO_OVER_LN_2), series + 1.0)


@formula
def whole_square(weight: Value, scale: Value, table: Array) -> Value:
    return weight * weight


@formula
def scaled_square(weight: Value, scale: Value, table: Array) -> Value:
    scaled = widen(weight) * scale
    return truncate(scaled * scaled)


@formula
def scaled_x_log_x(weight: Value, scale: Value, table: Array) -> Value:
    scaled = widen(weight) * scale
    return truncate(scaled * _log2(scaled + 1e-30) * 33554432.0)  # 2²⁵


@formula
def listed_x_log_x(weight: Value, scale: Value, table: Array) -> Value:
    return table[weight]


@formula
def gini(left: Value, right: Value, n_left: Value, n_right: Value) -> Value:
    """Σ left² / n_left + Σ right² / n_right, in one division so that equal fractions tie."""
    a, b = widen(n_left), widen(n_right)
    return (multiply(widen(left), b) + multiply(widen(right), a)) / (a * b)


@formula
def squared_error(left: Value, right: Value, n_left: Value, n_right: Value) -> Value:
    """n_left n_right (the difference between the sides' means)²."""
    a, b = widen(n_left), widen(n_right)
    difference = multiply(widen(left), b) - multiply(widen(right), a)
    return difference * difference / (a * b)


class Criterion(NamedTuple):
    """The compile-time constants of the kernels that score splits."""

    term: Formula
    #: Whether targets are classes.
    labelled: bool
    #: Whether a side's sum is of its classes' terms. Gini for two classes is the squared error of
    #: the labels 0 and 1, which is quicker.
    by_class: bool
    is_entropy: bool


@formula
def split_score(
    left: Value,
    right: Value,
    n_left: Value,
    n_right: Value,
    scale: Value,
    table: Array,
    *,
    term: Formula,
    by_class: bool,
    is_entropy: bool,
) -> Value:
    if is_entropy:
        return widen(left + right - term(n_left, scale, table) - term(n_right, scale, table))
    elif by_class:
        return gini(left, right, n_left, n_right)
    else:
        return squared_error(left, right, n_left, n_right)
