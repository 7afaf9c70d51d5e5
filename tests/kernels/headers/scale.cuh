#pragma once
#include "../headers/factor.h"
#include <iostream>

__device__ inline int scaled(int x) { return FACTOR * x; }
inline void report(int x) { std::cout << x << std::endl; }
