"""The ``gpuclassic`` command. It uses public names only, and imports them late to start quickly."""

from typing import Annotated

import typer

import gpuclassic

_USAGE, _NO_GPU = 2, 4

app = typer.Typer(
    help="Classical machine learning on the CPU or a CUDA GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def compare(
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    seed: Annotated[int, typer.Option(help="Seeds the folds.", min=0, max=2**32 - 1)] = 0,
) -> None:
    """Cross-validate every classifier on scikit-learn's digits."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    typer.echo("Comparing classifiers on digits. A first run also compiles kernels.", err=True)
    try:
        typer.echo(gpuclassic.compare(X, y, device=device, random_state=seed))
    except (gpuclassic.CudaUnavailableError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(_USAGE if isinstance(error, ValueError) else _NO_GPU) from None


@app.command()
def doctor() -> None:
    """Print versions and devices, and check each kernel against its portable form."""
    typer.echo("Checking kernels. A first run also compiles them.", err=True)
    diagnosis = gpuclassic.diagnose()
    typer.echo(diagnosis)
    raise typer.Exit(0 if diagnosis.ok else 1)
