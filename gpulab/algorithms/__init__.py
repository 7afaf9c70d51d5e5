"""What the course builds, running on the kernels in `gpulab/kernels`."""

from gpulab.algorithms.vgg.model import VGG16

__all__ = ["VGG16"]
