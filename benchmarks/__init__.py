"""gpuclassic timed beside its peers, on the CPU (``__main__``) and on a GPU (``gpu_check``).

A job (``jobs``) is a task (``tasks``) on some data (``datasets``), done by several ``contenders``.
The ``runner`` starts a ``worker`` process for each, ``comparison`` ranks those of equal quality,
and ``report`` writes it down. A GPU machine may have little installed, so nothing here needs more
than the standard library and scikit-learn with its dependencies.
"""
