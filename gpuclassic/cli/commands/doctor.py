"""``gpuclassic doctor``"""

import dataclasses

import typer

import gpuclassic
from gpuclassic.cli import options
from gpuclassic.cli.errors import FAILED
from gpuclassic.cli.messages import note, show, show_json


def doctor(as_json: options.Json = False) -> None:
    """Print versions and devices, and check each kernel."""
    note("Checking kernels. A first run also compiles them.")
    diagnosis = gpuclassic.diagnose()
    if as_json:
        kernels = [check._asdict() for check in diagnosis.kernels]
        show_json(dataclasses.asdict(diagnosis) | {"kernels": kernels, "ok": diagnosis.ok})
    else:
        show(str(diagnosis))
    if not diagnosis.ok:
        raise typer.Exit(FAILED)
