"""The checks and hints of the course: one module for each notebook, named after it."""
