// A texture or a surface, for C++.
#pragma once
#include <cstddef>
#include <cstdint>

// The files of `texture_unit/` are both C++ and OpenCL C. Its `opencl.h` has the other definitions.
#define IN_MEMORY
#define DEFAULT(...) = __VA_ARGS__

namespace cubinkit {
using Flag = bool;
#include "texture_unit/layout.h"
}  // namespace cubinkit
