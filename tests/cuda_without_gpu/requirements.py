"""What the checks need. Without it they skip, or fail if GPUCLASSIC_REQUIRE_KERNEL_CHECKS=1."""

import functools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuclassic._backend import cuda


def _require(problem):
    if problem is not None:
        required = os.environ.get("GPUCLASSIC_REQUIRE_KERNEL_CHECKS") == "1"
        (pytest.fail if required else pytest.skip)(problem)


@functools.cache
def _cupy_problem():
    try:
        cuda.cupy()
    except ImportError as error:
        return f"CuPy cannot be imported ({error}): pip install --group kernel-checks"
    return None


@functools.cache
def _nvrtc_problem():
    try:
        cuda.cupy().cuda.nvrtc.getVersion()
    except Exception as error:
        return f"NVRTC cannot be loaded ({error}): pip install --group kernel-checks"
    return None


@functools.cache
def _compiler_problem():
    if sys.platform != "linux" or not shutil.which("g++"):
        return "the emulator needs g++ on Linux"
    command = ["g++", "-std=c++20", "-fsanitize=thread", "-xc++", "-", "-o", os.devnull]
    probe = "#include <bit>\nint main() { return std::bit_cast<int>(0.0f); }"
    if subprocess.run(command, input=probe, text=True, capture_output=True).returncode:
        return "the emulator needs g++ 11 or later, with ThreadSanitizer"
    return None


def _fusing_problem():
    if platform.machine() == "x86_64" and "fma" not in Path("/proc/cpuinfo").read_text().split():
        return "this processor has no fused multiply-add"
    return None


def require_cupy():
    _require(_cupy_problem())


def require_nvrtc():
    _require(_cupy_problem() or _nvrtc_problem())


def require_emulator(fused):
    _require(_cupy_problem() or _compiler_problem() or (_fusing_problem() if fused else None))
