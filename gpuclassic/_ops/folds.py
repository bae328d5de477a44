"""The formulas of the metrics. Each folds one column of a pair of rows into a running total.

``a`` and ``b`` are two numbers that belong to the pair, and most folds ignore them. Only +, -, *,
/ and sqrt appear, which every device rounds alike.
"""

from gpuclassic._backend.kernels.language import (
    Value,
    absolute,
    formula,
    like,
    maximum,
    multiply,
    multiply_add,
    sqrt,
    twin_multiply_add,
)


@formula
def power(base: Value, exponent: float) -> Value:
    """``base ** exponent`` from the exponent's binary digits, since pow() differs by device."""
    result = multiply(base, like(0, base)) + like(1, base)
    whole = int(exponent)
    fraction = exponent - whole
    factor = base
    while whole > 0:
        if whole & 1:
            result = multiply(result, factor)
        factor = multiply(factor, factor)
        whole = whole >> 1
    factor = base
    while fraction > 0:
        factor = sqrt(factor)
        fraction = fraction + fraction
        if fraction >= 1:
            result = multiply(result, factor)
            fraction = fraction - 1
    return result


@formula
def squares(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    return total + multiply(x - y, x - y)


@formula
def absolutes(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    return total + absolute(x - y)


@formula
def largest(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    return maximum(total, absolute(x - y))


@formula
def powers(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    """``a`` is the unit of the differences, and ``b`` the exponent."""
    return total + power(absolute(x - y) / a, b)


@formula
def unit_squares(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    """``a`` and ``b`` are the rows' inverse lengths."""
    return squares(total, multiply(x, a), multiply(y, b), a, b)


@formula
def products(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    return total + multiply(x, y)


@formula
def quick_squares(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    """For screening only: the rounding differs by device."""
    return multiply_add(x - y, x - y, total)


@formula
def twin_products(total: Value, x: Value, y: Value, a: Value, b: Value) -> Value:
    """For screening only: each value holds two int16 columns."""
    return twin_multiply_add(x, y, total)
