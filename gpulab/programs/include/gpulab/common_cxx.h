// Precompiled, and read before a .cu file that includes one of these.
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <vector>
