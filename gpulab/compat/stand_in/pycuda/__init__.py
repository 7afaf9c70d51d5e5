"""gpulab's stand-in for PyCUDA. Kernels run on the emulator."""

VERSION = (2026, 1)  # the release whose behaviour this follows
VERSION_STATUS = ""
VERSION_TEXT = "2026.1"
