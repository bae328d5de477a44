"""The checks on compiled code catch planted faults, and NVRTC rounds as the language promises."""

import re

import numpy as np
import pytest

from gpuclassic._backend.kernels.language import across, like, team_items, widen
from gpuclassic._backend.kernels.launch import kernel
from tests.backend import sample_kernels as samples
from tests.cuda_without_gpu import ptx
from tests.cuda_without_gpu.nvrtc import ARCHITECTURES, compile_for
from tests.cuda_without_gpu.recording import program_of

MATRIX = np.zeros((1, 1), np.float32)
INTEGERS = np.zeros((1, 1), np.int64)
DOUBLES = np.zeros((1, 1))


def compiled(kernel, *arguments, **constants):
    return compile_for(ARCHITECTURES[0], program_of(kernel, *arguments, **constants))


@kernel()
def _scale(matrix, *, is_careless):
    for row in team_items():
        for column in across(0, matrix.shape[1]):
            if is_careless:
                matrix[row, column] *= 0.1
            else:
                matrix[row, column] *= like(0.1, matrix[row, column])


@pytest.mark.parametrize("is_careless", [False, True])
def test_a_bare_constant_shows_as_float64(is_careless):
    loops = ptx.loops(compiled(_scale, MATRIX, is_careless=is_careless).ptx)
    assert any(loop.float64 for loop in loops) == is_careless
    assert any(loop.float32 for loop in loops) != is_careless


@kernel()
def _sum_narrow_then_widen(matrix, totals):
    for row in team_items():
        total = matrix[row, 0]
        for column in across(1, matrix.shape[1]):
            total += matrix[row, column]
        totals[row, 0] = widen(total) * 0.1


def test_arithmetic_belongs_to_its_nearest_loop():
    loops = ptx.loops(compiled(_sum_narrow_then_widen, MATRIX, DOUBLES).ptx)
    (outer,) = (loop for loop in loops if not loop.is_innermost)
    inner = [loop for loop in loops if loop.is_innermost]
    assert "mul.f64" in outer.float64
    assert inner
    assert all(loop.float32 and not loop.float64 for loop in inner)


def test_spills_are_seen():
    program = program_of(samples.combine_packs, DOUBLES, DOUBLES, DOUBLES)
    assert compile_for("75", program).local_bytes == 0
    starved = program._replace(
        code=re.sub(r"__launch_bounds__\(\d+\)", "", program.code),
        options=(*program.options, "--maxrregcount=16"),
    )
    assert compile_for("75", starved).local_bytes > 0


def test_a_large_team_is_held_to_the_registers_that_it_can_have():
    assert ".maxntid 96" in compiled(samples.sum_rows[96], INTEGERS, INTEGERS).ptx


@pytest.mark.parametrize("matrix", [MATRIX, DOUBLES], ids=["float32", "float64"])
def test_multiply_is_never_fused_with_a_sum(matrix):
    # The assembler may fuse too, but not an instruction that names its rounding.
    code = compiled(samples.multiply_then_add, *[matrix] * 5).ptx
    products = re.findall(r"\b(?:mul|fma)\S*\.f\d\d", code)
    assert products
    assert all(product.startswith("mul.rn") for product in products)


@pytest.mark.parametrize("matrix", [MATRIX, DOUBLES], ids=["float32", "float64"])
def test_pack_sum_is_never_fused_with_a_product(matrix):
    code = compiled(samples.sum_products, *[matrix] * 3).ptx
    sums = re.findall(r"\b(?:add|fma)\S*\.f\d\d", code)
    assert sums
    assert all(total.startswith("add.rn") for total in sums)


def test_roots_and_quotients_are_correctly_rounded():
    code = compiled(samples.combine_packs, *[MATRIX] * 3).ptx
    assert set(re.findall(r"\b(?:sqrt|div)\.(\w+)\S*\.f32", code)) == {"rn"}
