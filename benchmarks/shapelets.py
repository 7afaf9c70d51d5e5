"""The accuracy of ShapeletTransform with a linear classifier on GunPoint and Trace.

python benchmarks/shapelets.py [--seeds 10]
"""

import argparse
import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpulab as gl
from gpulab import datasets
from gpulab.algorithms import ShapeletTransform, nearest_neighbors


def trial(data: datasets.Dataset, seed: int, with_labels: bool) -> tuple[float, float]:
    """The accuracy on the test set, and the seconds that finding the shapelets took."""
    x, y, x_test, y_test = data
    start = time.perf_counter()
    shapelets = ShapeletTransform(random_state=seed, verbose=False).fit(
        x, y if with_labels else None
    )
    seconds = time.perf_counter() - start
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    classifier.fit(shapelets.transform(x), y)
    return classifier.score(shapelets.transform(x_test), y_test), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    print(gl.device())
    for name, data in ("GunPoint", datasets.gunpoint()), ("Trace", datasets.trace()):
        x, y, x_test, y_test = data
        _, nearest = nearest_neighbors(x_test, x)
        print(f"{name}, the nearest whole series: {np.mean(y[nearest[:, 0]] == y_test):.1%}")
        for ranking, with_labels in ("information gain", True), ("gap score", False):
            accuracies, seconds = np.transpose([trial(data, seed, with_labels) for seed in seeds])
            print(
                f"{name}, shapelets by {ranking}: {accuracies.mean():.1%} "
                f"({accuracies.min():.1%} to {accuracies.max():.1%}), "
                f"fitted in {np.median(seconds):.3g} s"
            )


if __name__ == "__main__":
    main()
