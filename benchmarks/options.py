"""The command-line options that both commands share."""

import argparse
import fnmatch
from collections.abc import Sequence
from pathlib import Path

from benchmarks import machine
from benchmarks.contenders import Contender
from benchmarks.datasets import Datasets
from benchmarks.jobs import Job

_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def _fashion_folder(text: str) -> Path:
    if not Path(text, "train-images-idx3-ubyte.gz").is_file():
        raise argparse.ArgumentTypeError(f"{text} does not hold Fashion-MNIST's idx .gz files")
    return Path(text)


def make_parser(command: str, description: str, jobs: Sequence[Job]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m {command}", description=description)
    add = parser.add_argument
    several = {"nargs": "+", "action": "extend"}
    add("--family", **several, choices=sorted({job.family for job in jobs}))
    add("--job", **several, metavar="PATTERN", help="such as pca/images or '*digits'")
    add("--contender", **several, metavar="NAME", help="such as gpuclassic or scikit-learn")
    add("--list", action="store_true", help="name the chosen jobs and their peers, and stop")
    add(
        "--fashion",
        type=_fashion_folder,
        default=_DEBIAN_FASHION if _DEBIAN_FASHION.is_dir() else None,
        metavar="FOLDER",
        help=f"Fashion-MNIST's idx .gz files (default: {_DEBIAN_FASHION}, or else synthetic data)",
    )
    add("--scale", type=float, default=1.0, help="multiply the rows by this, and drop the targets")
    add("--seconds", type=float, default=1.0, help="repeat each timing for this long (default: 1)")
    add("--commit", help="the commit to report, for a copy without git")
    add("--output", type=Path, metavar="FILE", help="written as .md and .json (default: reports/)")
    return parser


def chosen_contenders(options: argparse.Namespace, ours: Contender, job: Job) -> list[Contender]:
    """Ours comes first, so that it is the peers who go short when time runs out."""
    names = {name.lower() for name in options.contender or ()}
    everyone = [ours, *job.peers]
    return [c for c in everyone if not names or names & {c.module, c.name.split()[0].lower()}]


def chosen_jobs(
    parser: argparse.ArgumentParser,
    options: argparse.Namespace,
    ours: Contender,
    jobs: Sequence[Job],
) -> list[Job]:
    """The jobs to run. Exits if there are none, or after listing them."""
    chosen = [
        job
        for job in jobs
        if job.family in (options.family or [job.family])
        and any(fnmatch.fnmatchcase(job.name, pattern) for pattern in options.job or ["*"])
        and chosen_contenders(options, ours, job)
    ]
    if not chosen:
        parser.error("no job matches; --list names the jobs and their peers")
    if options.list:
        for job in chosen:
            print(f"{job.name:36} {'; '.join(peer.name for peer in job.peers)}")
        parser.exit()
    return chosen


def datasets(options: argparse.Namespace) -> Datasets:
    return Datasets(options.fashion, options.scale)


def facts(options: argparse.Namespace) -> dict[str, str]:
    images = "SYNTHETIC, as Fashion-MNIST was not found" if not options.fashion else "Fashion-MNIST"
    return {"Commit": options.commit or machine.commit(), **machine.describe(), "Images": images}
