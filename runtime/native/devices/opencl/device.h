// An OpenCL device that shares all of the host's memory, as an accelerator.
#pragma once
#include "../../device.h"

namespace cubinkit::opencl {

// `opencl:N`, or for `opencl` the first that passes the self-test. Else it throws a `Failure`.
Accelerator* open_device(const std::string& wanted, AcceleratorServices& services);
// A line for each, with the verdict.
std::vector<std::string> list_devices(AcceleratorServices& services);

}  // namespace cubinkit::opencl
