"""Kernels, and the ops that choose between a kernel and its portable form."""

import functools
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, Protocol, TypeAlias, TypeVar

from gpuclassic._backend import clock, threads
from gpuclassic._backend.devices import Device, device_of
from gpuclassic._backend.kernels import language
from gpuclassic._backend.kernels.language import PACK, Formula
from gpuclassic._backend.kernels.source import Source

Launch: TypeAlias = Callable[[int, float, Sequence[Any]], None]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_PACK_OPERATIONS = (
    language.load,
    language.load_rest,
    language.gather,
    language.store,
    language.pick,
    language.ballot,
    language.pack_sum,
    language.pack_max,
)


class KernelCompileError(RuntimeError):
    """A target could not compile a kernel."""


class KernelFallbackWarning(UserWarning):
    """A kernel did not compile, so its slower portable form runs on the same device."""


@dataclass(frozen=True)
class Variant:
    """A kernel with its compile-time constants bound: what a target builds."""

    name: str
    source: Source
    lanes: int
    items_per_team: int


class Target(Protocol):
    def build(self, variant: Variant) -> Launch: ...


KERNELS: list["Kernel"] = []
_building = threading.Lock()  # Python 3.11 cannot parse source in two threads at once


class Kernel:
    """A body and its builds, one for each target and choice of compile-time constants."""

    def __init__(self, body: Formula, lanes: int) -> None:
        if lanes % PACK or not 0 < lanes <= 1024:
            raise ValueError(f"a team is 1 to 32 whole warps, not {lanes} lanes")
        language.text_of(body.__code__.co_filename)
        self.body = body
        self.name = body.__name__.lstrip("_")
        self.lanes = lanes
        self._builds: dict[tuple[Any, ...], Launch] = {}
        KERNELS.append(self)

    def variant(self, constants: Mapping[str, Any]) -> Variant:
        source = Source(self.body, constants, is_kernel=True)
        if self.lanes != PACK and source.uses(*_PACK_OPERATIONS):
            raise ValueError(f"{self.name} uses packs, so its team must be one warp")
        label = ", ".join(str(getattr(value, "__name__", value)) for value in constants.values())
        items_per_team = self.lanes if "lane_items" in self.body.__code__.co_names else 1
        return Variant(f"{self.name}({label})", source, self.lanes, items_per_team)

    def launch(self, items: int, *arguments: Any, cost: float = 0, **constants: Any) -> None:
        """Run the body over ``range(items)``, on the device of the first argument.

        Arrays must be C-contiguous. ``cost``, a rough count of the arithmetic in the whole
        launch, tells the CPU whether threads are worth waking.
        """
        if items == 0:
            return
        target = device_of(arguments[0]).target
        key = (target, *constants.items())
        if key not in self._builds:
            with clock.paused(), _building:
                if key not in self._builds:
                    self._builds[key] = target.build(self.variant(constants))
        self._builds[key](items, cost, arguments)


def kernel(lanes: int = PACK) -> Callable[[Formula], Kernel]:
    """Mark a kernel body. ``lanes`` is the size of its teams on CUDA."""
    return lambda body: Kernel(body, lanes)


class Op(Generic[_Arguments, _Result]):
    """A primitive, defined by its portable form and run by its fast form where there is one.

    The device is that of the first argument.
    """

    def __init__(self, portable: Callable[_Arguments, _Result]) -> None:
        self.portable = portable
        self.name = portable.__name__
        self._fast = portable
        self._failed: set[Device] = set()
        functools.update_wrapper(self, portable)

    def fast(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        """Register the form that launches kernels."""
        self._fast = function
        return function

    def __call__(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        threads.checkpoint()
        device = device_of(args[0])
        if device.runs_kernels and device not in self._failed:
            try:
                return self._fast(*args, **kwargs)
            except KernelCompileError as error:
                message = f"{self.name} runs in its slower, portable form on {device.name}: {error}"
                warnings.warn(message, KernelFallbackWarning, stacklevel=2)
                self._failed.add(device)
        return self.portable(*args, **kwargs)


def op(portable: Callable[_Arguments, _Result]) -> Op[_Arguments, _Result]:
    """Mark the portable form of a primitive."""
    return Op(portable)
