// What a chip must provide to stand behind the driver: memory, code, launches and waits.
//
// This is all that `driver/`, `loader/` and `memory/` know of a device. Its pointers are addresses
// of this process. Each folder of `devices/` has an implementation.
#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base.h"
#include "contract.h"
#include "texture.h"

namespace cubinkit {

constexpr size_t kHugePage = 2 << 20;
enum Access { kNoAccess = 0, kRead = 1, kReadWrite = 3 };

inline bool contains(Range range, uint64_t address, uint64_t count = 1) {
  return count <= range.size && address - range.start <= range.size - count;
}

// Memory that a kernel may use.
struct Permit {
  Range range;
  // An index can lead from it into the host's own memory, so a pointer to it proves nothing.
  bool borders_on_host = false;
};

// The places that a range of addresses stands for. There are none unless it is multicast memory.
struct Copies {
  static constexpr int kMost = 16;
  Range range;
  int count = 0;
  char* starts[kMost] = {};
};

// What a context provides for its kernels' calls.
struct KernelServices {
  virtual ~KernelServices() = default;
  virtual void* allocate(size_t size) = 0;
  // False if `allocate` has not given that address, or it is freed already.
  virtual bool free(void* start) = 0;
  virtual void note_print() = 0;
  // Sets what a graph's conditional node tests. False if the handle is not that of a condition.
  virtual bool set_condition(uint64_t handle, uint32_t value) = 0;
};

// A thread of a kernel, while it calls the device runtime. An access that faults does not return.
struct RuntimeCaller {
  virtual ~RuntimeCaller() = default;
  // Its number in the block, and then that of the block.
  virtual std::array<uint32_t, 4> id() const = 0;
  // The members of the arguments, one after another.
  virtual uint64_t next() = 0;
  virtual void read(void* target, uint64_t address, size_t size) const = 0;
  virtual void write(uint64_t address, const void* source, size_t size) const = 0;
};

// Dynamic parallelism. A call may throw a `Failure`, which is then the kernel's fault.
struct DeviceRuntime {
  virtual ~DeviceRuntime() = default;
  virtual uint64_t call(RuntimeFunction function, RuntimeCaller& caller) = 0;
};

struct Footprint;

// A kernel's code, ready to run.
struct DeviceCode {
  virtual ~DeviceCode() = default;
  // For a kernel with far calls: the code of the function at an address. It may throw a `Failure`.
  std::function<const DeviceCode&(uint32_t address)> find_function;
};

// A launch that the driver has found valid.
struct KernelLaunch {
  const std::string* name;
  const DeviceCode* code;
  Dim3 grid, block;
  std::optional<Dim3> cluster;
  bool is_cooperative;
  uint32_t multiprocessors;
  size_t shared_size, dynamic_shared_size;  // the first is the kernel's own
  size_t stack_limit;                       // for recursion
  // With `kPadding` bytes on either side, which are the device's to use.
  std::span<char> parameters;
  std::span<const Range> lent_arrays;  // of the host's, by the Python API

  // What is surely permitted, and how to ask about the rest.
  Range open_range;
  std::function<std::optional<Permit>(uint64_t address, bool writes)> permit;
  // Empty unless the process has mapped a multicast object.
  std::function<Copies(uint64_t address, bool writes)> find_copies;
  KernelServices* services;
  DeviceRuntime* runtime;
  std::shared_ptr<Footprint> footprint;  // null, or where checked code is to list what it writes
  Seconds time_limit;                    // zero for none
  const std::atomic<Result>* context_error;  // the kernel is stopped once there is one
  // For the first tier. It is told the time of each part of the work, and may give better code for
  // the rest.
  std::function<const DeviceCode*(Clock::duration)> after_part;
};

// A kernel that has been launched. It must be waited for.
struct RunningKernel {
  virtual ~RunningKernel() = default;
  // Returns the first fault, if there is one. The device may put the calling thread to work.
  virtual std::optional<Failure> wait() = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  // The translator's back ends for it. The first tier's code is quick to make and fits any launch.
  virtual const char* backend() const = 0;
  virtual const char* first_tier() const = 0;

  // Memory. The ledger makes one of these two calls at a time.

  // Zeroed and aligned to 512 bytes, or null. If `size` is whole pages, they hold nothing else.
  virtual char* allocate(size_t size) = 0;
  virtual void free(char* start, size_t size) = 0;
  // Where allocations come from, as far as no 32-bit index can lead from there to the host's
  // memory.
  virtual Range zone() const = 0;
  // Either side may be the host's, and they may overlap.
  virtual void copy(char* target, const char* source, size_t size) = 0;
  virtual void fill(char* start, uint32_t value, size_t element_size, size_t count) = 0;

  // Addresses without memory, or null; and pages of a shared mapping, shown there too.
  virtual char* reserve(size_t size, size_t alignment) = 0;
  virtual void unreserve(char* start, size_t size) = 0;
  virtual bool map(char* start, size_t size, char* pages) = 0;
  virtual void unmap(char* start, size_t size) = 0;
  virtual bool protect(char* start, size_t size, Access access) = 0;

  // Kernels get this number. The texture must live until it is withdrawn.
  virtual uint32_t publish_texture(const Texture* texture) = 0;
  // Null if the number is not that of a published texture.
  virtual const Texture* find_texture(uint64_t handle) = 0;
  virtual void withdraw_texture(uint32_t handle) = 0;

  // Code. `symbols` has the addresses of the places that the translation names.
  virtual std::unique_ptr<DeviceCode> load(const std::string& name, const Translation& translation,
                                           std::vector<uint64_t> symbols) = 0;

  // Launches. The description must outlive what is returned.
  virtual std::unique_ptr<RunningKernel> launch(const KernelLaunch& launch) = 0;
  // How many parts of a launch it works on at once.
  virtual unsigned workers() = 0;
  // Writes out what kernels have printed.
  virtual void flush_output() = 0;
};

// The one that all presented GPUs share.
Device& active_device();

// Thrown for a launch that an accelerator cannot run exactly, before any of it has run.
struct Declined {
  std::string reason;
};

// A chip that shares the device's memory, and takes those launches from it that it can.
class Accelerator {
 public:
  virtual ~Accelerator() = default;
  virtual const char* backend() const = 0;
  virtual std::string name() const = 0;

  // Each of these three may throw `Declined`. The first needs no code yet.
  virtual void admit(const KernelLaunch& launch) = 0;
  virtual std::unique_ptr<DeviceCode> load(const Translation& translation, Dim3 block,
                                           std::vector<uint64_t> symbols) = 0;
  // Runs a kernel to its end, and returns its fault if it has one.
  virtual std::optional<Failure> run(const KernelLaunch& launch) = 0;
};

// What the loader does for an accelerator.
struct AcceleratorServices {
  virtual ~AcceleratorServices() = default;
  virtual SelfTest self_test() = 0;
  // The cache on disk. A key may be of any length.
  virtual std::optional<std::string> recall(const std::string& key) = 0;
  virtual void keep(const std::string& key, std::string content) = 0;
};

// The one that `--backend` names, or null for the CPU. Throws a `Failure` if it is unfit.
Accelerator* open_accelerator(AcceleratorServices& services);
// A line for each value of `--backend`.
std::vector<std::string> list_backends(AcceleratorServices& services);

}  // namespace cubinkit
