"""Run the notebooks, and check what they print against what is stored. See README.md."""

import argparse
import base64
import difflib
import io
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
from joblib import cpu_count
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image
from traitlets.config import Config

import gpuclassic

HERE = Path(__file__).parent


def tags(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", ()))


def printed(notebook: NotebookNode) -> list[str]:
    """The lines of output that should be the same on every machine."""
    cells = (cell for cell in notebook.cells if not tags(cell) & {"varies", "timed"})
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    texts = (
        output.text if "text" in output else output.data["text/plain"]
        for output in outputs
        if output.output_type != "display_data"
    )
    return [line for text in texts for line in text.splitlines()]


def warned(notebook: NotebookNode) -> list[str]:
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return [output.text for output in outputs if output.get("name") == "stderr"]


def with_palette(png: bytes) -> bytes:
    """The picture in 256 colours, which takes about a third of the space.

    Pillow's own palettes merge pale tints. Weighted k-means keeps the colours of large areas.
    """
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    _, firsts, places, counts = np.unique(
        pixels @ [65536, 256, 1], return_index=True, return_inverse=True, return_counts=True
    )
    colours = pixels.reshape(-1, 3)[firsts]
    model = gpuclassic.KMeans(min(256, len(colours)), random_state=0).fit(
        colours, sample_weight=counts
    )
    picture, packed = Image.fromarray(model.labels_[places].astype(np.uint8)), io.BytesIO()
    picture.putpalette(model.cluster_centers_.round().astype(np.uint8).tobytes())
    picture.save(packed, "png", optimize=True)
    return packed.getvalue()


def execute(notebook: NotebookNode) -> None:
    """The kernel talks through socket files of its own, so it opens no port."""
    with tempfile.TemporaryDirectory() as folder:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        options = {"timeout": 300, "record_timing": False, "coalesce_streams": True}
        NotebookClient(notebook, config=config, **options).execute()


def store(notebook: NotebookNode, path: Path) -> None:
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if "timed" in tags(cell):
            cell.outputs, cell.execution_count = [], None
        for output in cell.get("outputs", ()):
            if "image/png" in output.get("data", ()):
                png = with_palette(base64.b64decode(output.data["image/png"]))
                output.data["image/png"] = base64.b64encode(png).decode()
    nbformat.write(notebook, path)


def problem_of(path: Path, save: bool) -> str:
    """Run one notebook. Returns what is wrong with it, or an empty string."""
    notebook = nbformat.read(path, as_version=4)
    stored = printed(notebook)
    try:
        execute(notebook)
    except CellExecutionError as error:
        return str(error)
    if warnings := warned(notebook):
        return "".join(warnings)
    if save:
        store(notebook, path)
        return ""
    return "\n".join(difflib.unified_diff(stored, printed(notebook), "stored", "now", lineterm=""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="*", type=Path, default=sorted(HERE.glob("*.ipynb")), help="by default, all"
    )
    parser.add_argument("--save", action="store_true", help="store the new outputs instead")
    options = parser.parse_args()
    with ThreadPoolExecutor(min(cpu_count(), len(options.paths))) as pool:
        problems = list(pool.map(partial(problem_of, save=options.save), options.paths))
    for path, problem in zip(options.paths, problems, strict=True):
        print(f"{path.name}: " + (f"FAILED\n{problem}" if problem else "ok"))
    return int(any(problems))


if __name__ == "__main__":
    sys.exit(main())
