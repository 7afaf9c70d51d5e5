"""Whole CUDA programs, with `main`: they are built by clang, and run as processes of their own."""
