// Which device stands behind the driver, and which accelerator beside it.
#include "cpu/device.h"
#include "opencl/device.h"

namespace cubinkit {

Device& active_device() { return immortal<CpuDevice>(); }

Accelerator* open_accelerator(AcceleratorServices& services) {
  std::string wanted = setting("CUBINKIT_BACKEND");
  return wanted.empty() || wanted == "cpu" ? nullptr : opencl::open_device(wanted, services);
}

std::vector<std::string> list_backends(AcceleratorServices& services) {
  std::vector<std::string> lines = opencl::list_devices(services);
  lines.insert(lines.begin(), "cpu: the host's own cores");
  return lines;
}

}  // namespace cubinkit
