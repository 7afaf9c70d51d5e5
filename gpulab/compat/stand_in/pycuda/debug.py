from gpulab.compat.errors import not_covered

raise ImportError(not_covered("pycuda.debug"))
