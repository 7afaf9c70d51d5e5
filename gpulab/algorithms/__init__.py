"""What the course builds, running on the kernels in `gpulab/kernels`.

NumPy arrays in give NumPy arrays out. With a `gl.Array` in, the result stays on the device.
"""

from gpulab.algorithms.elm.estimators import ELMClassifier, ELMRegressor
from gpulab.algorithms.layers import conv2d, dense, max_pool2d, softmax
from gpulab.algorithms.linalg import dot, dot3, inner
from gpulab.algorithms.mlp import MLPClassifier
from gpulab.algorithms.nmf.model import NMF
from gpulab.algorithms.rbm import RBM
from gpulab.algorithms.similarity import cross_similarity, nearest_neighbors
from gpulab.algorithms.solvers.cholesky import cholesky_solve
from gpulab.algorithms.solvers.qr import lstsq
from gpulab.algorithms.sorting import sort_rows
from gpulab.algorithms.timeseries.distances import shapelet_distances
from gpulab.algorithms.timeseries.symbols import paa, sax, sax_words
from gpulab.algorithms.timeseries.transform import ShapeletTransform
from gpulab.algorithms.vgg.model import VGG16

__all__ = [
    "NMF",
    "RBM",
    "VGG16",
    "ELMClassifier",
    "ELMRegressor",
    "MLPClassifier",
    "ShapeletTransform",
    "cholesky_solve",
    "conv2d",
    "cross_similarity",
    "dense",
    "dot",
    "dot3",
    "inner",
    "lstsq",
    "max_pool2d",
    "nearest_neighbors",
    "paa",
    "sax",
    "sax_words",
    "shapelet_distances",
    "softmax",
    "sort_rows",
]
