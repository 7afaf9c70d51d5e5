"""gpulab's GPU back end may still be using the real PyCUDA, which imports this at each launch."""

from struct import calcsize, pack

__all__ = ["calcsize", "pack"]
