#include "device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "code.h"
#include "pool.h"
#include "printing.h"
#include "textures.h"

namespace cubinkit {

// One thread cannot use all of the memory's bandwidth.
void CpuDevice::copy(char* target, const char* source, size_t size) {
  constexpr size_t kShare = 2 << 20;
  uintptr_t distance =
      std::max<const char*>(target, source) - std::min<const char*>(target, source);
  if (size < 2 * kShare || distance < size) return void(memmove(target, source, size));
  size_t share = std::max(kShare, round_up(size / workers(), kShare));
  std::atomic<size_t> next = 0;
  immortal<Pool>().run([&] {
    for (size_t at; (at = next.fetch_add(share)) < size;)
      memcpy(target + at, source + at, std::min(share, size - at));
  });
}

void CpuDevice::fill(char* start, uint32_t value, size_t element_size, size_t count) {
  if (element_size == 1 || !value) memset(start, value, count * element_size);
  else if (element_size == 2) std::fill_n(reinterpret_cast<uint16_t*>(start), count, value);
  else std::fill_n(reinterpret_cast<uint32_t*>(start), count, value);
}

char* CpuDevice::reserve(size_t size, size_t alignment) {
  return reserve_addresses(size, alignment);
}

void CpuDevice::unreserve(char* start, size_t size) { munmap(start, size); }

// With an old size of 0, `mremap` makes a second mapping of the same pages.
bool CpuDevice::map(char* start, size_t size, char* pages) {
  return mremap(pages, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
}

void CpuDevice::unmap(char* start, size_t size) { replace_pages(start, size, false); }

bool CpuDevice::protect(char* start, size_t size, Access access) {
  static_assert(kRead == PROT_READ && kReadWrite == (PROT_READ | PROT_WRITE));
  return !mprotect(start, size, access);
}

uint32_t CpuDevice::publish_texture(const Texture* it) { return cubinkit::publish_texture(it); }
const Texture* CpuDevice::find_texture(uint64_t handle) { return cubinkit::find_texture(handle); }
void CpuDevice::withdraw_texture(uint32_t handle) { cubinkit::withdraw_texture(handle); }

std::unique_ptr<DeviceCode> CpuDevice::load(const std::string& name, const Translation& translation,
                                            std::vector<uint64_t> symbols) {
  if (translation.is_bytecode)
    return std::make_unique<InterpretedCode>(translation, std::move(symbols));
  return std::make_unique<MappedCode>(name, translation, std::move(symbols));
}

unsigned CpuDevice::workers() {
  static const unsigned count = wanted_threads();
  return count;
}
void CpuDevice::flush_output() { flush_device_output(); }

}  // namespace cubinkit
