"""The CUDA runtime API on the emulator. `runtime.Runtime` answers the calls of a program."""
