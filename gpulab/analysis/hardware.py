"""The GPUs that can be named where none is present, with NVIDIA's published limits."""

from gpulab.backends.interface import Hardware
from gpulab.errors import ArgumentError

_KIB = 1024
GPUS = {
    # architecture, SMs, boost clock, FP32 cores per SM, bandwidth, and then what one SM can hold:
    # threads, blocks and shared memory
    "T4": Hardware("T4", 75, 40, 1.590e9, 64, 320e9, 1024, 16, 64 * _KIB),
    "RTX 4090": Hardware("RTX 4090", 89, 128, 2.520e9, 128, 1008e9, 1536, 24, 100 * _KIB),
    "A100": Hardware("A100", 80, 108, 1.410e9, 64, 1555e9, 2048, 32, 164 * _KIB),  # SXM, 40 GB
    "H100": Hardware("H100", 90, 132, 1.980e9, 128, 3350e9, 2048, 32, 228 * _KIB),  # SXM
}


def choose(name: str | None, present: Hardware | None) -> Hardware:
    """The named GPU, else the one that is present, else the H100."""
    if name is None:
        return present or GPUS["H100"]
    for known, hardware in GPUS.items():
        if str(name).replace(" ", "").upper() == known.replace(" ", ""):
            return hardware
    raise ArgumentError(f"There are no figures for the GPU {name!r}, only for {', '.join(GPUS)}.")
