"""Model files: a zip of JSON and ``.npy``, whose loading runs no code from the file."""

from gpuclassic.storage._atomic import atomic_output
from gpuclassic.storage._columns import Column
from gpuclassic.storage._errors import ModelFileError
from gpuclassic.storage._files import ModelFile, load, read, save

__all__ = ["Column", "ModelFile", "ModelFileError", "atomic_output", "load", "read", "save"]
