"""Pickles each kind of object that users store, with what it gave for some input.

Run this with a released gpulab first on the path, and give it a new folder here. The folders of
earlier releases are never written again.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import gpulab as gl
from gpulab import algorithms, datasets

rng = np.random.default_rng(0)
x = rng.random((40, 12), np.float32)
labels = (x[:, 0] > 0.5).astype(int) + (x[:, 1] > 0.5)
names = np.array(["ant", "bee", "cat"])[labels]
frame = pd.DataFrame(x, columns=[f"column {n}" for n in range(12)])
images = datasets.cifar10_sample()[0][:2]

QUICK = {"max_iter": 5, "random_state": 0}
SCORES = ["predict", "decision_function"]
PROBABILITIES = ["predict", "predict_proba"]
# Some inputs are far from 1, where a later release may learn otherwise but must predict the same.
FITS = {
    "nmf": (algorithms.NMF(3, **QUICK), x, None, ["transform"]),
    "nmf_small_values": (algorithms.NMF(3, **QUICK), x / 1000, None, ["transform"]),
    "mlp": (algorithms.MLPClassifier((8,), **QUICK), x, names, PROBABILITIES),
    "mlp_tanh": (algorithms.MLPClassifier((8, 4), "tanh", **QUICK), 20 * x, labels, PROBABILITIES),
    "mlp_frame": (algorithms.MLPClassifier(4, "sigmoid", **QUICK), frame, labels, PROBABILITIES),
    "rbm": (algorithms.RBM(6, **QUICK), x, None, ["transform", "free_energy"]),
    "rbm_large_values": (algorithms.RBM(6, **QUICK), 3 * x, None, ["transform", "free_energy"]),
    "elm_regressor": (algorithms.ELMRegressor(10, random_state=0), 9 * x, x[:, :2], ["predict"]),
    "elm_linear": (algorithms.ELMRegressor(5, "linear", random_state=0), x, x[:, 0], ["predict"]),
    "elm_classifier": (algorithms.ELMClassifier(10, "sigmoid", random_state=0), x, names, SCORES),
    "shapelets": (
        algorithms.ShapeletTransform(3, lengths=(4, 6), random_state=0), x, labels, ["transform"],
    ),
}  # fmt: skip

folder = Path(sys.argv[1])
folder.mkdir()


def write(name, value, **expected):
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    np.savez_compressed(folder / f"{name}.npz", **expected)


for name, (estimator, given, y, methods) in FITS.items():
    estimator.fit(given, y)
    outputs = {method: getattr(estimator, method)(given[:8]) for method in methods}
    write(f"estimator_{name}", estimator, X=np.asarray(given[:8]), **outputs)

vgg = algorithms.VGG16.load(Path(__file__).parent.parent / "vgg_format_1.safetensors")
result = vgg.classify(images)
write("vgg16", vgg, images=images, probabilities=result.probabilities)
write("array", gl.asarray(x[:2]), values=x[:2])
write("dataset", datasets.Dataset(x[:2], labels[:2], x[2:4], labels[2:4]), x_test=x[2:4])
