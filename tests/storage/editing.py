"""Take a model file apart with the standard tools, and put it together with valid checksums."""

import contextlib
import io
import json
import zipfile

import numpy as np

import gpuclassic
from tests.storage import zoo


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(entries.pop("model.json"))
    return document, {name: np.load(io.BytesIO(data)) for name, data in entries.items()}


def pack(path, document, arrays, compression=zipfile.ZIP_STORED):
    """Bytes are written as they are."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr(
            "model.json", document if type(document) is bytes else json.dumps(document)
        )
        for name, array in arrays.items():
            with archive.open(name, "w") as stream:
                stream.write(array) if type(array) is bytes else np.save(stream, array)


class Parts:
    """An unpacked file. Indexing reaches the fields of its model, or of ``record``."""

    def __init__(self, document, arrays, record=None):
        self.document, self.arrays, self.record = document, arrays, record or document["model"]
        self.fields, self.parameters = self.record["fields"], self.record["parameters"]

    def entry(self, field):
        node = self.fields[field]
        return node["array"] if "array" in node else node["joined"][0]

    def __getitem__(self, field):
        return self.arrays[self.entry(field)]

    def __setitem__(self, field, array):
        self.arrays[self.entry(field)] = array

    def sparse(self, field):
        return [self.arrays[node["array"]] for node in self.fields[field]["csr"][1:]]

    @property
    def member(self):
        return Parts(self.document, self.arrays, self.fields["estimators_"]["members"][0])


@contextlib.contextmanager
def edited(case, path):
    gpuclassic.save(zoo.fitted(case), path)
    parts = Parts(*unpack(path))
    yield parts
    pack(path, parts.document, parts.arrays)
