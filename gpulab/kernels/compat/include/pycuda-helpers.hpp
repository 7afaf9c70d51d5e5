// PyCUDA's header of this name adds only textures and surfaces, which the emulator does not run.
#pragma once
#include "pycuda-complex.hpp"
