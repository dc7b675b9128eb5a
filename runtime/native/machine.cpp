#include "machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "addresses.h"

namespace cubinkit {

size_t host_capacity() {
  // Under `ulimit -v`, a quarter is left for the program itself.
  static const size_t bytes =
      std::min(size_t(sysconf(_SC_PHYS_PAGES)) * page_size(), address_limit() / 4 * 3);
  return bytes;
}

Machine::Machine() {
  sscanf(setting("CUBINKIT_DEVICE_ARCH").c_str(), "sm_%d", &sm);
  devices = std::clamp(atoi(setting("CUBINKIT_DEVICES").c_str()), 1, kMaxDevices);
  capacity = strtoull(setting("CUBINKIT_CAPACITY").c_str(), nullptr, 10);
  if (!capacity) capacity = host_capacity() / devices;
}

std::array<unsigned char, 16> uuid_of(int index) {
  return {'c', 'u', 'b', 'i', 'n', 'k', 0x4f, 't', 0x80, 0, 0, 0, 0, 0, 0, uint8_t(index + 1)};
}

std::string uuid_text(int index) {
  std::string text = "GPU";
  for (int at = 0; unsigned char byte : uuid_of(index)) {
    if (at % 2 == 0 && at != 2 && at <= 10) text += '-';
    text += hex(0x100 | byte).substr(3), at++;
  }
  return text;
}

std::string pci_text(int index, int domain_digits) {
  char text[32];
  snprintf(text, sizeof text, "%0*X:%02X:00.0", domain_digits, 0, pci_bus(index));
  return text;
}

int index_at_pci(const char* text) {
  unsigned domain, bus, device;
  if (sscanf(text, "%x:%x:%x", &domain, &bus, &device) != 3)
    domain = sscanf(text, "%x:%x", &bus, &device) != 2;
  for (int index = 0; !domain && !device && index < machine().devices; index++)
    if (int(bus) == pci_bus(index)) return index;
  return -1;
}

}  // namespace cubinkit
