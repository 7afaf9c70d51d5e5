"""Small real data that comes with gpulab, and readers for the user's own."""

from gpulab.datasets.images import CIFAR10_CLASSES, cifar10_sample, read_images

__all__ = ["CIFAR10_CLASSES", "cifar10_sample", "read_images"]
