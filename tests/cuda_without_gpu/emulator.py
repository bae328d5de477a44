"""Run a kernel's CUDA C++ on the host, through the real launch code.

This finds races, divergent barriers, bad indices and wrong types. It shows nothing of a GPU's
speed, and it keeps the float32 denormals that CuPy's kernels flush to zero.
"""

import contextlib
import functools
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from gpuclassic._backend.devices import CPU
from gpuclassic._backend.kernels import cuda
from tests.cuda_without_gpu.memory import Memory
from tests.cuda_without_gpu.requirements import require_emulator
from tests.cuda_without_gpu.workshop import new_folder

#: Few enough that every body has to stride over its items.
TEAMS = 3

_HOST = Path(__file__).with_name("host")
_COMPILER = ["g++", "-std=c++20", "-O1", "-g1", "-fwrapv", "-fno-strict-aliasing", f"-I{_HOST}"]
_COMPILER += ["-fno-exceptions", "-fno-pie", "-no-pie", "-pipe"]
_UNFUSED = ["-ffp-contract=off"]
_FUSED = ["-ffp-contract=fast", "-fexpensive-optimizations", "--param=avoid-fma-max-bits=0"]
_FUSED += ["-mfma"] * (platform.machine() == "x86_64")
_SANITIZER_OPTIONS = "halt_on_error=1 atexit_sleep_ms=0"
_SECONDS_ALLOWED = 120
_MOST_STARTS = 500

# Each keeps the line numbers, by which faults are reported.
_REWRITES = {
    r'#include "cupy/.*"|extern "C"': "",
    r"__shared__ (.+) (\w+)\[(\d+)\];": r"emulator::Scratch<\1> \2(\3);",
    r"\b((?:(?:unsigned|signed|long) )*\w+)\* (?=\w)": r"emulator::Scratch<\1> ",
    r"(?m)^(__device__ .*_\d+\(.*)\) \{$": (
        r"\1, int _line = __builtin_LINE()) { emulator::Call _call(_line);"
    ),
    r"\(, int _line": "(int _line",
}


class KernelFault(AssertionError):
    """A kernel did something whose result CUDA leaves undefined."""


def _compile(*options):
    result = subprocess.run([*_COMPILER, *options], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)


@functools.cache
def _scheduler():
    built = new_folder() / "scheduler.o"
    _compile("-c", _HOST / "scheduler.cpp", "-o", built)
    return built


@functools.cache
def _kernel_options(fused):
    """The options that build a kernel, with a header precompiled to match them."""
    options = ["-fsanitize=thread", *(_FUSED if fused else _UNFUSED)]
    header = new_folder() / "device.hpp"
    _compile(*options, "-xc++-header", _HOST / header.name, "-o", f"{header}.gch")
    return [*options, "-include", header]


def _for_host(program):
    code = program.code
    for pattern, replacement in _REWRITES.items():
        code = re.sub(pattern, replacement, code)
    return (
        f"namespace generated {{ {code} }}\n"
        "void emulator::run_body(const Argument* arguments) {\n"
        f"  call(generated::{program.name}, arguments);\n"
        "}\n"
    )


def _execute(command):
    # Where addresses are randomised over 32 bits, ThreadSanitizer can start only when the layout
    # happens to suit it, and containers do not let a process turn that off.
    environment = os.environ | {"TSAN_OPTIONS": _SANITIZER_OPTIONS}
    for _ in range(_MOST_STARTS):
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_SECONDS_ALLOWED
        )
        if result.stdout.startswith("started"):
            return result
    raise RuntimeError(f"ThreadSanitizer cannot start here: {result.stderr}")


class _Executable:
    """One program, built for the host. Each launch is a process that maps the arguments."""

    def __init__(self, program, fused):
        self.name = program.name
        self.code = _for_host(program)
        self.path = new_folder() / "kernel"
        source = self.path.with_suffix(".cpp")
        source.write_text(self.code)
        _compile(*_kernel_options(fused), source, _scheduler(), "-o", self.path)

    def __call__(self, grid, block, arguments):
        memory = Memory(arguments)
        words = [grid, block]
        for array, offset in zip(memory.arrays, memory.offsets, strict=True):
            words += [offset, array.ndim, *array.shape]
        with tempfile.NamedTemporaryFile(dir=self.path.parent) as file:
            memory.buffer.tofile(file.name)
            result = _execute([self.path, file.name, *map(str, words)])
            memory.buffer[:] = np.fromfile(file.name, np.uint8)
        if result.returncode:
            raise KernelFault(self._report(result))
        for argument, array in zip(arguments, memory.arrays, strict=True):
            if isinstance(argument, np.ndarray) and argument.tobytes() != array.tobytes():
                argument[...] = array

    def _report(self, result):
        lines = self.code.splitlines()
        blamed = dict.fromkeys(map(int, re.findall(r"kernel\.cpp:(\d+)", result.stderr)))
        quoted = "".join(f"kernel.cpp:{n}: {lines[n - 1].strip()}\n" for n in blamed)
        return f"{self.name} ended with status {result.returncode}\n{quoted}{result.stderr}"


class Emulator(cuda.CudaTarget):
    """The CUDA target, for NumPy arrays. If ``fused``, ``a * b + c`` is rounded once."""

    def __init__(self, fused):
        super().__init__(np.ndarray)
        self.fused = fused

    def load(self, program):
        return _Executable(program, self.fused)


_emulator = functools.cache(Emulator)


@contextlib.contextmanager
def emulating(fused=False):
    """Send every launch on NumPy arrays to the emulator."""
    require_emulator(fused)
    with (
        mock.patch.dict(vars(CPU), target=_emulator(fused)),
        mock.patch.object(cuda, "MOST_TEAMS", TEAMS),
    ):
        yield
