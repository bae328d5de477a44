"""Seeded inputs. Rows are in no particular order, so the first few are a fair sample."""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

#: Scaling stops here, so that every job keeps more rows than clusters, classes or components.
_LEAST_ROWS = 1500


@dataclass(frozen=True)
class Data:
    name: str
    X: Any
    y: Any
    queries: Any
    query_labels: Any

    def __str__(self) -> str:
        rows, columns = self.X.shape
        queries = f", {count:,} queries" if (count := self.queries.shape[0]) else ""
        dtype = self.X.dtype if hasattr(self.X, "dtype") else self.X.dtypes.iloc[0]
        return f"{self.name}, {rows:,} × {columns:,} {dtype}{queries}"

    def astype(self, dtype: type) -> Self:
        return replace(self, X=self.X.astype(dtype), queries=self.queries.astype(dtype))

    def with_queries_as_rows(self) -> Self:
        X, y = np.concatenate([self.X, self.queries]), np.concatenate([self.y, self.query_labels])
        return replace(self, X=X, y=y, queries=X[:0], query_labels=y[:0])

    def as_frames(self) -> Self:
        from pandas import DataFrame

        name = f"{self.name} in a DataFrame"
        return replace(self, name=name, X=DataFrame(self.X), queries=DataFrame(self.queries))


def _split(name: str, table: Any, labels: np.ndarray, rows: int) -> Data:
    return Data(name, table[:rows], labels[:rows], table[rows:], labels[rows:])


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


@dataclass(frozen=True)
class Datasets:
    """Makes float32 data, with ``scale`` times the rows asked for."""

    fashion_folder: Path | None = None
    scale: float = 1.0

    def _scaled(self, *counts: int) -> list[int]:
        return [max(round(count * self.scale), min(count, _LEAST_ROWS)) for count in counts]

    def normal(self, rows: int, columns: int, *, queries: int = 0) -> Data:
        """No structure at all, which defeats trees, projections and bounds."""
        return replace(self.blobs(rows, columns, 2, queries=queries, spread=0), name="normal")

    def blobs(
        self, rows: int, columns: int, classes: int, *, queries: int = 0, spread: float = 1.0
    ) -> Data:
        """Unit Gaussians, about centres whose standard deviation is ``spread``."""
        rows, queries = self._scaled(rows, queries)
        rng = np.random.default_rng(0)
        labels = rng.integers(classes, size=rows + queries)
        table = rng.standard_normal((rows + queries, columns), np.float32)
        table += (spread * rng.standard_normal((classes, columns), np.float32))[labels]
        return _split(f"{classes} blobs", table, labels, rows)

    def low_rank(self, rows: int, columns: int, *, queries: int = 0) -> Data:
        """Ten classes in a hundred directions of falling variance, and a little noise."""
        latent = self.blobs(rows, 100, 10, queries=queries)
        rng = np.random.default_rng(1)
        directions = rng.standard_normal((100, columns), np.float32)
        directions /= np.arange(1, 101)[:, None]
        table = np.concatenate([latent.X, latent.queries]) @ directions
        table += 0.05 * rng.standard_normal(table.shape, np.float32)
        labels = np.concatenate([latent.y, latent.query_labels])
        return _split("low rank", table, labels, len(latent.X))

    def tangled(self, rows: int, columns: int, classes: int = 2, *, queries: int = 20_000) -> Data:
        """Classes of two skewed, overlapping clusters each, which take deep trees to part."""
        from sklearn.datasets import make_classification

        rows, queries = self._scaled(rows, queries)
        informative = min(20, 3 * columns // 4)
        table, labels = make_classification(
            rows + queries, columns, n_informative=informative, n_classes=classes, random_state=0
        )
        return _split(f"{classes} tangled classes", table.astype(np.float32), labels, rows)

    def regression(self, rows: int, columns: int, *, queries: int = 20_000) -> Data:
        """A noisy sum of 20 columns, which no split along one of them fits well."""
        from sklearn.datasets import make_regression

        rows, queries = self._scaled(rows, queries)
        table, targets = make_regression(
            rows + queries, columns, n_informative=20, noise=50, random_state=0
        )
        return _split("regression", table.astype(np.float32), targets, rows)

    def mixed_frame(self, rows: int, columns: int, *, queries: int = 20_000) -> Data:
        """Tangled classes, with a quarter of the columns as one of 12 words, and 5% gaps."""
        from pandas import DataFrame

        data = self.tangled(rows, columns, queries=queries)
        rng = np.random.default_rng(0)
        frame = DataFrame(np.concatenate([data.X, data.queries])).add_prefix("x")
        for name in frame.columns[-(columns // 4) :]:
            words = rng.permutation([f"word {number}" for number in range(12)])
            frame[name] = words[(frame[name].rank(pct=True) * 11.999).astype(int)]
        frame = frame.mask(rng.random(frame.shape) < 0.05)
        labels = np.concatenate([data.y, data.query_labels])
        return _split("a DataFrame with text and gaps", frame, labels, len(data.X))

    def levels(self, rows: int, columns: int, classes: int, *, queries: int = 0) -> Data:
        """Blobs, rounded to the whole numbers from 0 to 5."""
        data = self.blobs(rows, columns, classes, queries=queries, spread=0.4)
        X, asked = (np.clip(part + 1.5, 0, 5).round() for part in (data.X, data.queries))
        return replace(data, name=f"{classes} classes of levels", X=X, queries=asked)

    def word_counts(self, rows: int, columns: int, classes: int, *, queries: int = 0) -> Data:
        """Sparse integer counts in unsorted rows, as ``CountVectorizer`` leaves them."""
        data = self.documents(rows, columns, queries=queries, topical=0.1)
        names = np.random.default_rng(0).permutation(columns).astype(np.int32)
        X, asked = (
            type(part)(
                (np.ceil(8 * part.data).astype(np.int64), names[part.indices], part.indptr),
                part.shape,
            )
            for part in (data.X, data.queries)
        )
        return Data("sparse word counts", X, data.y % classes, asked, data.query_labels % classes)

    def embeddings(self, rows: int, columns: int, *, queries: int = 0) -> Data:
        """Ten overlapping classes, behind a random layer of rectified units."""
        latent = self.blobs(rows, 64, 10, queries=queries, spread=0.4)
        layer = np.random.default_rng(1).standard_normal((64, columns), np.float32) / 8
        X, queries = (np.maximum(part @ layer, 0) for part in (latent.X, latent.queries))
        return replace(latent, name="embeddings", X=X, queries=queries)

    def documents(self, rows: int, columns: int, *, queries: int = 0, topical: float = 1) -> Data:
        """Sparse TF-IDF rows of 100 words each, drawn by Zipf's law from one of 20 topics.

        Only the ``topical`` share of the words come from the row's own topic.
        """
        from scipy.sparse import csr_matrix
        from sklearn.feature_extraction.text import TfidfTransformer

        rows, queries = self._scaled(rows, queries)
        rng = np.random.default_rng(0)
        topics = rng.integers(20, size=rows + queries)
        owners = np.arange(rows + queries).repeat(100)
        ranks = (columns ** rng.random(len(owners))).astype(int)
        strays = rng.random(len(owners)) >= topical
        sources = np.where(strays, rng.integers(20, size=len(owners)), topics[owners])
        words = (ranks + sources * (columns // 20)) % columns
        counts = csr_matrix(
            (np.ones(len(owners), np.float32), (owners, words)), shape=(len(topics), columns)
        )
        return _split("sparse TF-IDF", TfidfTransformer().fit_transform(counts), topics, rows)

    def digits(self, *, queries: int = 0) -> Data:
        """scikit-learn's bundled digits, in float64 as they come."""
        from sklearn.datasets import load_digits

        table, labels = load_digits(return_X_y=True)
        return _split("digits", np.ascontiguousarray(table), labels, len(table) - queries)

    def fashion(self, rows: int = 60_000, *, queries: int = 0) -> Data:
        """The training images, with test images as queries."""
        if self.fashion_folder is None:
            stand_in = self.low_rank(rows, 784, queries=queries)
            return replace(stand_in, name="SYNTHETIC stand-in for Fashion-MNIST")
        arrays = []
        for part, count in zip(("train", "t10k"), self._scaled(rows, queries), strict=True):
            images = _read_idx(self.fashion_folder / f"{part}-images-idx3-ubyte.gz")[:count]
            labels = _read_idx(self.fashion_folder / f"{part}-labels-idx1-ubyte.gz")[:count]
            arrays += [images.reshape(-1, 784) / np.float32(255), labels.astype(np.int64)]
        return Data("Fashion-MNIST", *arrays)
