#pragma once
#include <vector_types.h>

#ifdef USE_DOUBLE
using real = double;
#else
using real = float;
#endif

namespace nn {
enum class Activation { Relu, Sigmoid };
void dense(const real *w, const real *x, real *y, int inputs, dim3 outputs, Activation activation);
}
