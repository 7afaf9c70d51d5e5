"""PyCUDA's array. `gl.Array` makes its views and strided copies, and C its arithmetic."""
