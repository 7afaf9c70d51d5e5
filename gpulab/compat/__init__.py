"""Runs PyCUDA programs where there is no GPU. Only `use_pycuda` is public."""

from gpulab.compat.switch import use_pycuda

__all__ = ["use_pycuda"]
