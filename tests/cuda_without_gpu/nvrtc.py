"""Compile a kernel for a card that is not there, through CuPy's own route to NVRTC.

Only the two steps that need a driver are replaced: asking which card this is, and loading the
result. The headers and options are therefore those that a user's CuPy would choose.
"""

import functools
import os
import re
from typing import NamedTuple
from unittest import mock

from tests.cuda_without_gpu.requirements import require_nvrtc
from tests.cuda_without_gpu.workshop import new_folder

#: The oldest architecture that CUDA 13 serves, and the H100.
ARCHITECTURES = ["75", "90"]


class Compiled(NamedTuple):
    ptx: str
    report: str  # the assembler's

    @property
    def local_bytes(self):
        """A lane's memory that is not registers: spills, and values that needed an address."""
        sizes = re.findall(r"(\d+) bytes (?:stack frame|spill stores)", self.report)
        assert sizes, f"the assembler's report has changed form:\n{self.report}"
        return sum(map(int, sizes))


@functools.cache
def _header_cache(architecture):
    return new_folder()


@functools.cache
def compile_for(architecture, program):
    require_nvrtc()
    from cupy.cuda import compiler, function, nvrtc

    from gpuclassic._backend.kernels import transpiler

    results = []
    # Neither changes the code. Parsing CuPy's headers afresh would take most of the time.
    extra = ("--ptxas-options=-v",)
    if nvrtc.getVersion() >= (12, 8):
        extra += ("--pch", f"--pch-dir={_header_cache(architecture)}")

    class Observed(compiler._NVRTCProgram):
        def compile(self, options=(), log_stream=None):
            if not self.src:  # CuPy compiles an empty program to learn the compiler's version
                return super().compile(options, log_stream)
            built = super().compile(options + extra, log_stream)
            results.append(Compiled(nvrtc.getPTX(self.ptr).decode(), nvrtc.getProgramLog(self.ptr)))
            return built

    class Unloaded(function.Module):
        def load(self, cubin):
            assert cubin.startswith(b"\x7fELF")

        def get_function(self, name):
            assert f".entry {name}(" in results[0].ptx

    with (
        mock.patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1"),
        mock.patch.multiple(
            compiler,
            _get_arch=lambda: architecture,
            _get_arch_for_options_for_nvrtc=compiler._get_arch_for_options_for_nvrtc.__wrapped__,
            _NVRTCProgram=Observed,
            function=mock.Mock(Module=Unloaded),
        ),
    ):
        transpiler.load(program)
    (compiled,) = results
    assert f".target sm_{architecture}" in compiled.ptx
    return compiled
