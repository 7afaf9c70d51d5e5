// The emulator has no tensor cores. With this much, the error falls on the line that uses one.
#pragma once

#include <cuda_fp16.h>

namespace nvcuda::wmma {}
