"""Draw docs/images/overview.png, the picture in the README."""

import io
from pathlib import Path

import matplotlib.pyplot as plt
from run import with_palette
from sklearn.datasets import load_digits, make_moons

from gpuclassic import (
    SVC,
    UMAP,
    KNeighborsClassifier,
    NearestCentroid,
    RandomForestClassifier,
    plot,
)

X, y = make_moons(110, noise=0.16, random_state=3)
digits, labels = load_digits(return_X_y=True)

layout = [["Nearest centroid", "k nearest neighbours", "UMAP"], ["Random forest", "SVM", "UMAP"]]
figure, axes = plt.subplot_mosaic(
    layout, figsize=(10.5, 4.8), width_ratios=[1, 1, 1.65], layout="constrained"
)
view = {"limits": [(-1.45, 2.5), (-1.1, 1.45)], "legend": False, "resolution": 700}
plot.centroids(
    NearestCentroid(n_centroids=3, random_state=0).fit(X, y),
    X,
    y,
    ax=axes["Nearest centroid"],
    **view,
)
plot.decision_regions(
    KNeighborsClassifier().fit(X, y), X, y, ax=axes["k nearest neighbours"], **view
)
plot.decision_regions(
    RandomForestClassifier(random_state=0).fit(X, y), X, y, ax=axes["Random forest"], **view
)
plot.svm(SVC(C=10).fit(X, y), X, y, ax=axes["SVM"], **view)
plot.embedding(
    UMAP(min_dist=0.4, random_state=0).fit_transform(digits),
    labels,
    tags=True,
    legend=False,
    ax=axes["UMAP"],
)
for title, ax in axes.items():
    ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[], aspect="auto")
axes["UMAP"].set_title("UMAP of 1,797 handwritten digits")

png = io.BytesIO()
figure.savefig(png, dpi=150)
(Path(__file__).parents[1] / "docs/images/overview.png").write_bytes(with_palette(png.getvalue()))
