"""Child processes, and the facts that a reader needs in order to trust a report."""

import datetime
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent

_LIBRARIES = (
    r"numpy|scipy|numba|narwhals|scikit.learn.*|faiss.*|cupy.*|cuml.*|flashlib|torch|triton"
    r"|statsmodels|umap-learn|duckdb"
)
#: Settings that hold a library to fewer cores or older instructions than the machine has.
_HANDICAPS = r"OPENBLAS_(CORETYPE|L2_SIZE)|(OMP|OPENBLAS|MKL|NUMBA)_NUM_THREADS"


class Finished(NamedTuple):
    output: str
    #: Empty if the command succeeded.
    problem: str


def execute(*command: str, limit: float, environment: dict[str, str] | None = None) -> Finished:
    """Run a command in the checkout, and kill it after ``limit`` seconds."""
    if limit <= 0:
        return Finished("", "not run: no time was left")
    # A pipe would stay open, and block us, for as long as any child of the command lived.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            status = subprocess.call(
                command, stdout=log, stderr=log, cwd=ROOT, env=environment, timeout=limit
            )
        except subprocess.TimeoutExpired:
            status = None
        except OSError as error:
            return Finished("", f"failed: {error}")
        log.seek(0)
        output = log.read().strip()
    if status is None:
        return Finished(output, f"timed out after {limit:.0f} s")
    errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", output, re.MULTILINE)
    reason = errors[-1] if errors else f"exit status {status}"
    return Finished(output, f"failed: {reason}" if status else "")


def _processor(field: str) -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(rf"^{field}\s*: (.*)", info.read_text() if info.exists() else "", re.M)
    return match[1] if match else ""


def environment_for(module: str) -> dict[str, str]:
    """The environment in which a library is at its best."""
    kept = {name: value for name, value in os.environ.items() if not re.fullmatch(_HANDICAPS, name)}
    if module == "faiss" and "avx512f" in _processor("flags"):
        kept["OPENBLAS_CORETYPE"] = "SkylakeX"  # its OpenBLAS is too old to know newer processors
    return kept


def commit() -> str:
    # Without this test, git would describe any repository that a bare copy happens to lie in.
    if (ROOT / ".git").exists():
        git = execute("git", "describe", "--always", "--dirty", "--exclude=*", limit=10)
        if not git.problem:
            return git.output
    return "unknown"


def card() -> str:
    """The GPU that CuPy uses, asked in a child so that this process holds none of its memory."""
    code = "import cupy; print(cupy.cuda.runtime.getDeviceProperties(0)['name'].decode())"
    asked = execute(sys.executable, "-c", code, limit=20)
    return f"none ({asked.problem})" if asked.problem else asked.output.splitlines()[-1]


def describe() -> dict[str, str]:
    from joblib import cpu_count  # honours affinity and container limits

    versions = {
        f"{package.name} {package.version}"
        for package in importlib.metadata.distributions()
        if re.fullmatch(_LIBRARIES, package.name or "")
    }
    settings = [f"{k}={v}" for k, v in os.environ.items() if k.startswith(("GPUCLASSIC_", "CUPY_"))]
    return {
        "Date": f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC",
        "Processor": f"{_processor('model name') or platform.processor()}, {cpu_count()} cores",
        "System": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "Libraries": ", ".join(sorted(versions)),
        "Settings": " ".join(settings) or "defaults",
    }
