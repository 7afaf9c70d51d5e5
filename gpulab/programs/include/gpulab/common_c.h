// Precompiled, and read before every .cu file.
#include <cuda_runtime.h>
