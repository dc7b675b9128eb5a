// The functions that the driver gives to kernels: vprintf, malloc and the like.
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "bulk_copies.h"
#include "fault.h"
#include "grid.h"
#include "imports.h"
#include "printing.h"

namespace cubinkit {
namespace {

// One lane's view of generic addresses.
struct Thread {
  char* local;
  int width, lane;

  static bool is_local(uint64_t address) { return address >> 32 == kLocalWindow >> 32; }
  char& byte(uint64_t address) const {
    if (!is_local(address)) return *reinterpret_cast<char*>(address);
    uint32_t offset = address;
    return local[size_t(offset & ~3) * width + lane * 4 + offset % 4];
  }
  std::string text(uint64_t address) const {
    if (!address) return "(null)";
    std::string found;
    while (char c = byte(address++)) found += c;
    return found;
  }
};

// Row 1 has each thread's number, and the rows after that the arguments.
class Caller : public RuntimeCaller {
 public:
  Caller(const Thread& thread, const uint64_t (*rows)[kWarpSize]) : thread_(thread), rows_(rows) {}

  std::array<uint32_t, 4> id() const override {
    const uint32_t* block = running_block().info.block_id;
    return {uint32_t(rows_[1][thread_.lane]), block[0], block[1], block[2]};
  }
  uint64_t next() override { return rows_[row_++][thread_.lane]; }
  void read(void* target, uint64_t address, size_t size) const override {
    guard(address, size, false);
    for (size_t at = 0; at < size; at++)
      static_cast<char*>(target)[at] = thread_.byte(address + at);
  }
  void write(uint64_t address, const void* source, size_t size) const override {
    guard(address, size, true);
    for (size_t at = 0; at < size; at++)
      thread_.byte(address + at) = static_cast<const char*>(source)[at];
  }

 private:
  static void guard(uint64_t address, size_t size, bool writes) {
    if (!Thread::is_local(address)) guard_range(reinterpret_cast<void*>(address), size, writes);
    else if (!contains({kLocalWindow, running_block().info.local_size}, address, size))
      abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address", address);
  }

  const Thread thread_;
  const uint64_t (*rows_)[kWarpSize];
  int row_ = 2;
};

uint64_t call_runtime(RuntimeFunction function, Caller caller) {
  Failure& failure = per_thread<Failure>();
  try {
    return running_block().grid.runtime->call(function, caller);
  } catch (const Failure& thrown) {
    failure = thrown;
  } catch (const std::bad_alloc&) {
    failure = {CUDA_ERROR_OUT_OF_MEMORY, "there is no memory for the work that it has launched"};
  }
  abort_kernel(failure.code, (failure.message.empty() ? failure.cause : failure.message).c_str());
}

// Naturally aligned values in a thread's memory.
struct ArgumentList : PrintArguments {
  ArgumentList(const Thread& thread, uint64_t start) : thread(thread), cursor(start) {}
  void read(char* bytes, size_t size) override {
    cursor = round_up(cursor, size);
    while (size--) *bytes++ = thread.byte(cursor++);
  }
  std::string text() override { return thread.text(take<uint64_t>()); }

  const Thread& thread;
  uint64_t cursor;
};

uint64_t device_printf(const Thread& thread, const uint64_t* args) {
  if (KernelServices* services = running_block().grid.services) services->note_print();
  if (!args[0]) return uint32_t(-1);
  ArgumentList arguments(thread, args[1]);
  return print_formatted(thread.text(args[0]), arguments);
}

uint64_t assertion_failed(const Thread& thread, const uint64_t* args) {
  report_assertion(thread.text(args[0]), thread.text(args[1]), args[2], thread.text(args[3]));
  abort_kernel(CUDA_ERROR_ASSERT, "a failed assertion");
}

uint64_t device_malloc(const Thread&, const uint64_t* args) {
  KernelServices* services = running_block().grid.services;
  return uintptr_t(services ? services->allocate(args[0]) : malloc(args[0]));
}

uint64_t device_free(const Thread&, const uint64_t* args) {
  void* start = reinterpret_cast<void*>(args[0]);
  KernelServices* services = running_block().grid.services;
  if (!services) return free(start), 0;
  if (services->free(start)) return 0;
  if (Observer* observer = current_observer(); observer && observer->excuse_bad_free(start))
    return 0;
  abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "a free of what is not allocated, at", args[0]);
}

// The last argument is the stack pointer. The offsets are of use only to im2col.
uint64_t remote_bulk_copy(const Thread& thread, const uint64_t* args, uint32_t form) {
  uint32_t words[12];
  uint16_t offsets[3];
  memcpy(words, args, sizeof words);
  for (size_t at = 0; at < sizeof offsets; at++)
    reinterpret_cast<char*>(offsets)[at] = thread.byte(kLocalWindow + uint32_t(args[6]) + at);
  return copy_to_other_block(form, words, offsets), 0;
}

// What libcudadevrt's grid functions, which Numba uses, ask of the driver.
uint64_t get_grid_handle(const Thread&, const uint64_t*) { return uintptr_t(grid_handle()); }

uint64_t synchronize_grid(const Thread&, const uint64_t* args) {
  if (!grid_handle()) return CUDA_ERROR_UNKNOWN;
  if (args[2]) await_grid();
  return CUDA_SUCCESS;
}

uint64_t set_condition(const Thread&, const uint64_t* args) {
  KernelServices* services = running_block().grid.services;
  if (services && services->set_condition(args[0], args[1])) return 0;
  abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "setting a conditional handle that no graph has,",
               args[0]);
}

uint64_t call(HostFunction function, uint32_t form, const Thread& thread, const uint64_t* args) {
  switch (function) {
    case HostFunction::kPrintf: return device_printf(thread, args);
    case HostFunction::kAssert: return assertion_failed(thread, args);
    case HostFunction::kMalloc: return device_malloc(thread, args);
    case HostFunction::kFree: return device_free(thread, args);
    case HostFunction::kRemoteBulkCopy: return remote_bulk_copy(thread, args, form);
    case HostFunction::kGridHandle: return get_grid_handle(thread, args);
    case HostFunction::kGridSync: return synchronize_grid(thread, args);
    case HostFunction::kSetCondition: return set_condition(thread, args);
  }
  __builtin_unreachable();
}

// Row 0 has each lane's function, and gets its result. The next rows have the arguments.
void host_call(uint64_t (*rows)[kWarpSize], char* local, int width, uint32_t mask) {
  for (int lane : Lanes{mask}) {
    if (uint64_t index = rows[0][lane] - kFirstRuntimeFunction;
        index < std::size(kRuntimeFunctionNames) && running_block().grid.runtime) {
      rows[0][lane] = call_runtime(RuntimeFunction(index), {{local, width, lane}, rows});
      continue;
    }
    uint64_t number = rows[0][lane] - kFirstHostFunction;
    uint64_t index = number % (1 << kFormShift), form = number >> kFormShift;
    if (index >= std::size(kHostFunctionNames) || form >= 32 || form % 8 > 5)
      abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "an unsupported call to", rows[0][lane]);
    uint64_t args[kHostArguments];
    for (int at = 0; at < kHostArguments; at++) args[at] = rows[1 + at][lane];
    rows[0][lane] = call(HostFunction(index), form, {local, width, lane}, args);
  }
}

}  // namespace

void add_host_call_imports(Imports& imports) { imports.add(kHostCallImport, host_call); }

}  // namespace cubinkit
