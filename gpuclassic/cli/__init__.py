"""The ``gpuclassic`` command. It uses public names only, and imports them late to start quickly."""

from typing import Annotated

import typer

import gpuclassic
from gpuclassic.cli.commands.compare import compare
from gpuclassic.cli.commands.doctor import doctor
from gpuclassic.cli.commands.fit import fit
from gpuclassic.cli.commands.inspect import inspect
from gpuclassic.cli.commands.score import predict, transform
from gpuclassic.cli.errors import reported
from gpuclassic.cli.process import tune

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than all the rest of --help
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"gpuclassic {gpuclassic.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Classical machine learning on the CPU or a CUDA GPU."""


for _command in (compare, fit, predict, transform, inspect, doctor):
    app.command()(reported()(_command))


def main() -> None:
    tune()
    app(prog_name="gpuclassic")
