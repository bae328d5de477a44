"""Copy a launch's arguments into one buffer, where arrays that overlapped still do."""

import numpy as np

_ALIGNMENT = 16


def _offsets(arrays):
    offsets, size = [0] * len(arrays), 0
    shift = reach = 0
    for start, position in sorted((array.ctypes.data, i) for i, array in enumerate(arrays)):
        if start >= reach:
            shift = size - start + (start - size) % _ALIGNMENT
        reach = max(reach, start + arrays[position].nbytes)
        offsets[position], size = start + shift, reach + shift
    return offsets, size


class Memory:
    """``arrays`` are copies of the arguments, at ``offsets`` in ``buffer``. A scalar is 0-D."""

    def __init__(self, arguments):
        originals = [np.asarray(argument) for argument in arguments]
        assert all(array.flags.c_contiguous for array in originals), "CUDA needs C order"
        self.offsets, size = _offsets(originals)
        self.buffer = np.zeros(size, np.uint8)
        self.arrays = [
            np.ndarray(original.shape, original.dtype, self.buffer, offset)
            for original, offset in zip(originals, self.offsets, strict=True)
        ]
        for copy, original in zip(self.arrays, originals, strict=True):
            copy[...] = original


def copied(arguments):
    """The arguments, with a copy in place of each array."""
    pairs = zip(arguments, Memory(arguments).arrays, strict=True)
    return [copy if isinstance(given, np.ndarray) else given for given, copy in pairs]
