"""`gl.Array`, an array in device memory, spelled like NumPy's."""
