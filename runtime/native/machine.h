// The devices that we present. They are all alike.
#pragma once
#include <array>
#include <string>

#include "base.h"

namespace cubinkit {

constexpr int kDriverVersion = 13000, kMaxDevices = 16;
constexpr char kDeviceName[] = "cubinkit CPU";

struct Machine {
  Machine();
  int sm = 80, devices;
  size_t capacity;  // of each device
};
inline const Machine& machine() { return immortal<Machine>(); }
size_t host_capacity();

// These take a device's place in the machine, which CUDA_VISIBLE_DEVICES does not change.
std::array<unsigned char, 16> uuid_of(int index);
std::string uuid_text(int index);
inline int pci_bus(int index) { return index + 1; }
std::string pci_text(int index, int domain_digits);
// -1 if no device is there.
int index_at_pci(const char* text);

}  // namespace cubinkit
