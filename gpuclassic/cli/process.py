"""Settings for a process that runs one command. Starting and ending take most of a short one."""

import atexit
import gc
import sys


class _WithoutPandas:
    """No command uses pandas, but Arrow imports it wherever it is installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The commands run without pandas.", name=name)


def tune() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(1_000_000)  # imports make many objects, and little garbage
    atexit.register(gc.freeze)  # nor need they be searched once more at the end
