// The host's own cores and memory, as a device.
#pragma once
#include "../../device.h"
#include "heap.h"

namespace cubinkit {

class CpuDevice : public Device {
 public:
  const char* backend() const override { return "cpu"; }
  const char* first_tier() const override { return "interpreter"; }

  char* allocate(size_t size) override { return heap_.obtain(size); }
  void free(char* start, size_t size) override { heap_.give_back(start, size); }
  Range zone() const override { return {uintptr_t(heap_.zone_start()), heap_.zone_size()}; }
  void copy(char* target, const char* source, size_t size) override;
  void fill(char* start, uint32_t value, size_t element_size, size_t count) override;

  char* reserve(size_t size, size_t alignment) override;
  void unreserve(char* start, size_t size) override;
  bool map(char* start, size_t size, char* pages) override;
  void unmap(char* start, size_t size) override;
  bool protect(char* start, size_t size, Access access) override;

  uint32_t publish_texture(const Texture* texture) override;
  const Texture* find_texture(uint64_t handle) override;
  void withdraw_texture(uint32_t handle) override;

  std::unique_ptr<DeviceCode> load(const std::string& name, const Translation& translation,
                                   std::vector<uint64_t> symbols) override;
  std::unique_ptr<RunningKernel> launch(const KernelLaunch& launch) override;
  unsigned workers() override;
  void flush_output() override;

 private:
  Heap heap_;
};

}  // namespace cubinkit
