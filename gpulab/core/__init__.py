"""Devices, memory, modules, kernels and timing, the same on both back ends."""
