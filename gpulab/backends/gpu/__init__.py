"""Runs kernels on an NVIDIA GPU: NVRTC compiles them, and PyCUDA loads and launches them."""
