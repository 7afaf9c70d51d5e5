#ifndef FACTOR_H
#define FACTOR_H
#include "scale.cuh"
#define FACTOR 3
#endif
