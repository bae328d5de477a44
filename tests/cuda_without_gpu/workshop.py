"""Folders for what the checks build. They last as long as the process."""

import atexit
import shutil
import tempfile
from pathlib import Path


def new_folder():
    folder = tempfile.mkdtemp(prefix="gpuclassic-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
