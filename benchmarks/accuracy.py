"""Fits the classifiers to all of Fashion-MNIST, and prints their accuracy on its test set.

    python benchmarks/accuracy.py FOLDER

FOLDER holds the four files of the set. This is work for a GPU: on the emulator, pass --rows.
The exit status is 1 if an accuracy is below its target.
"""

import argparse
import sys
import time

import numpy as np

import gpulab as gl
from gpulab.algorithms import ELMClassifier, MLPClassifier
from gpulab.datasets import fashion_mnist


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=3, help="how many fits of each (3)")
    parser.add_argument("--rows", type=int, help="use only so many images of each part")
    options = parser.parse_args()
    try:
        x_train, y_train, x_test, y_test = (
            part[: options.rows] for part in fashion_mnist(options.folder)
        )
    except gl.Error as error:
        parser.error(str(error))
    train, test = (x.reshape(len(x), -1) / np.float32(255) for x in (x_train, x_test))

    print(f"{gl.device().name}: {len(train):,} images to fit, {len(test):,} to test")
    print("A fit starts from NumPy arrays. The first of each kind also compiles its kernels.")
    has_missed = False
    for model, target in [(ELMClassifier(1000), 0.84), (MLPClassifier(), 0.87)]:
        name = repr(model)
        for seed in range(options.seeds):
            start = time.perf_counter()
            model.set_params(random_state=seed, verbose=False).fit(train, y_train)
            seconds, accuracy = time.perf_counter() - start, model.score(test, y_test)
            has_missed |= accuracy < target
            print(f"{name:32} seed {seed}  {accuracy:.2%} (target {target:.0%})  {seconds:6.2f} s")
    return int(has_missed)


if __name__ == "__main__":
    sys.exit(main())
