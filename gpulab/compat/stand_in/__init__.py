"""The folder that goes on `sys.path`. Its package is only ever imported as `pycuda`."""
