// Whether a chip does what translated kernels rely on. The probes come from the translator.
#pragma once
#include "chip.h"

namespace cubinkit::opencl {

// Returns the size of sub-groups with which it passes, or throws `Declined`.
uint32_t examine(Chip& chip, AcceleratorServices& services);

}  // namespace cubinkit::opencl
