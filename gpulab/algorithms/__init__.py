"""What the course builds, running on the kernels in `gpulab/kernels`.

NumPy arrays in give NumPy arrays out. With a `gl.Array` in, the result stays on the device.
"""

from gpulab.algorithms.vgg.model import VGG16

__all__ = ["VGG16"]
