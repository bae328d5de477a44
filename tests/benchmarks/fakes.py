"""A task that behaves as it is told to. Worker processes import this, so it is kept light."""

import os
import time
from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.jobs import Job
from benchmarks.tasks.base import Score, Task


def contender(name, **behaviour):
    return Contender(name, "numpy", behaviour)


@dataclass(frozen=True)
class Scripted(Task):
    def run(self, contender, data):
        match contender.options:
            case {"raises": message}:
                raise ValueError(message)
            case {"exits": status}:
                os._exit(status)
            case {"sleeps": seconds}:
                time.sleep(seconds)
            case {"allocates": size}:
                np.ones(size, np.uint8)
            case {"keeps": size}:
                np.ones(3 * size, np.uint8)
                return {"model": np.ones(size, np.uint8)}
            case {"answers": answer}:
                return answer
        return {"process": os.getpid(), "queries": len(data.queries)}

    def conclude(self, contender, data, answer):
        return {"process": 0, "queries": len(data.queries)} if "model" in answer else answer

    def judge(self, data):
        return lambda answer: [
            Score("process", answer["process"]),
            Score("queries", answer["queries"], 0, higher_is_better=True, ideal=len(data.queries)),
        ]


def job(name="fake/job", peers=(), rows=10):
    return Job(name, Scripted(), lambda d: d.normal(rows, 4, queries=1000), peers, target_ratio=2)
