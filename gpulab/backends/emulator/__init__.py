"""Runs kernels without a GPU: clang makes PTX, and NumPy interprets it for many threads at once."""
