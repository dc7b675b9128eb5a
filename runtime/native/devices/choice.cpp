// Which device stands behind the driver.
#include "cpu/device.h"

namespace cubinkit {

Device& active_device() { return immortal<CpuDevice>(); }

}  // namespace cubinkit
