"""What the course builds, running on the kernels in `gpulab/kernels`.

NumPy arrays in give NumPy arrays out. With a `gl.Array` in, the result stays on the device.
"""

from gpulab.algorithms.elm.estimators import ELMClassifier, ELMRegressor
from gpulab.algorithms.similarity import cross_similarity, nearest_neighbors
from gpulab.algorithms.solvers.cholesky import cholesky_solve
from gpulab.algorithms.solvers.qr import lstsq
from gpulab.algorithms.sorting import sort_rows
from gpulab.algorithms.timeseries.distances import shapelet_distances
from gpulab.algorithms.timeseries.symbols import paa, sax, sax_words
from gpulab.algorithms.timeseries.transform import ShapeletTransform
from gpulab.algorithms.vgg.model import VGG16

__all__ = [
    "VGG16",
    "ELMClassifier",
    "ELMRegressor",
    "ShapeletTransform",
    "cholesky_solve",
    "cross_similarity",
    "lstsq",
    "nearest_neighbors",
    "paa",
    "sax",
    "sax_words",
    "shapelet_distances",
    "sort_rows",
]
