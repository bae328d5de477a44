"""Find out what works on this machine."""

import importlib.metadata
import platform
import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import gpuclassic
from gpuclassic._backend import cuda, threads
from gpuclassic._backend.devices import CPU, Device, choose_device, to_host
from gpuclassic._backend.kernels.launch import KernelFallbackWarning
from gpuclassic._backend.settings import using_kernels
from gpuclassic._ops.examples import EXAMPLES

__all__ = ["Diagnosis", "KernelCheck", "diagnose"]

_PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "array-api-compat",
    "array-api-extra",
    "cupy",
    "cupy-cuda12x",
    "cupy-cuda13x",
)


class KernelCheck(NamedTuple):
    """One primitive on one device. ``problem`` is None if its kernels are right."""

    name: str
    device: str
    problem: str | None


@dataclass(frozen=True)
class Diagnosis:
    """What :func:`diagnose` found. ``str()`` gives it as a report.

    Attributes
    ----------
    versions : dict
        Of Python and of each installed package that matters.
    devices : dict
        A description of each usable device, by its name.
    cuda_problem : str or None
        Why CUDA cannot be used, if it cannot.
    kernels : list of KernelCheck
    """

    versions: dict[str, str]
    devices: dict[str, str]
    cuda_problem: str | None
    kernels: list[KernelCheck]

    @property
    def ok(self) -> bool:
        """Whether every kernel is right. Having no GPU is not a fault."""
        return all(check.problem is None for check in self.kernels)

    def __str__(self) -> str:
        devices = self.devices
        if self.cuda_problem:
            devices = devices | {"cuda": f"unusable: {self.cuda_problem}"}
        kernels: dict[str, str] = {}
        for device in dict.fromkeys(check.device for check in self.kernels):
            checks = [check for check in self.kernels if check.device == device]
            faults = {f"{device} {c.name}": f"FAILED: {c.problem}" for c in checks if c.problem}
            right = len(checks) - len(faults)
            kernels |= {device: f"{right} of {len(checks)} match their portable forms", **faults}
        sections = {"Versions": self.versions, "Devices": devices, "Kernels": kernels}
        return "\n".join(
            "\n".join([title, *(f"  {name:<17} {text}" for name, text in lines.items())])
            for title, lines in sections.items()
            if lines
        )


def _versions() -> dict[str, str]:
    versions = {"gpuclassic": gpuclassic.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        for found in importlib.metadata.distributions(name=package):
            versions.setdefault(package, found.version)
    return versions


def _results(name: str, device: Device, dtype: type, kernels: bool) -> list[np.ndarray]:
    with using_kernels(kernels), device.active():
        return [to_host(result) for result in EXAMPLES[name](device, dtype)]


def _problem(name: str, device: Device) -> str | None:
    try:
        with warnings.catch_warnings(action="error", category=KernelFallbackWarning):
            for dtype in (np.float32, np.float64):
                got, wanted = _results(name, device, dtype, True), _results(name, CPU, dtype, False)
                if len(got) != len(wanted) or not all(map(np.array_equal, got, wanted)):
                    return f"its {dtype.__name__} results differ from those of its portable form"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def diagnose(*, check_kernels: bool = True) -> Diagnosis:
    """List versions and devices, and check each kernel against its portable form on each device.

    Parameters
    ----------
    check_kernels : bool, default=True
        The first check compiles every kernel, which takes about half a minute on each device.

    Examples
    --------
    >>> from gpuclassic import diagnose
    >>> "cpu" in diagnose(check_kernels=False).devices
    True
    """
    described = {"cpu": f"{platform.machine()}, {threads.cores()} threads"}
    problem = cuda.problem(None)
    if problem is None:
        for index, (name, card) in enumerate(cuda.describe_cards().items()):
            if (fault := cuda.problem(index)) is None:
                described[name] = card
            else:
                problem = f"on {name}, {fault}"
    checks = [
        KernelCheck(name, device, _problem(name, choose_device(device, CPU)))
        for device in described
        for name in (EXAMPLES if check_kernels else ())
    ]
    return Diagnosis(_versions(), described, problem, checks)
