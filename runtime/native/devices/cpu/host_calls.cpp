// The functions that the driver gives to kernels: vprintf, malloc and the like.
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <mutex>

#include "fault.h"
#include "grid.h"
#include "imports.h"

namespace cubinkit {
namespace {

constexpr size_t kMaxBufferedOutput = 1 << 20;

// One lane's view of generic addresses.
struct Thread {
  const char* local;
  int width, lane;

  char byte(uint64_t address) const {
    if (address >> 32 != kLocalWindow >> 32) return *reinterpret_cast<const char*>(address);
    uint32_t offset = address;
    return local[size_t(offset & ~3) * width + lane * 4 + offset % 4];
  }
  std::string text(uint64_t address) const {
    if (!address) return "(null)";
    std::string found;
    while (char c = byte(address++)) found += c;
    return found;
  }
  // The next of the naturally aligned values that start at `cursor`.
  template <class T>
  T take(uint64_t& cursor) const {
    char bytes[sizeof(T)];
    cursor = round_up(cursor, sizeof(T));
    for (char& each : bytes) each = byte(cursor++);
    T value;
    memcpy(&value, bytes, sizeof value);
    return value;
  }
};

struct Output {
  std::mutex lock;
  std::string text;
  Output() { atexit(flush_device_output); }
  void flush() {
    fwrite(text.data(), 1, text.size(), stdout);
    fflush(stdout);
    text.clear();
  }
};

template <class T>
std::string formatted(const std::string& specification, T value) {
  int length = snprintf(nullptr, 0, specification.c_str(), value);
  std::string text(length > 0 ? length : 0, '\0');
  snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

uint64_t device_printf(const Thread& thread, const uint64_t* args) {
  if (KernelServices* services = running_block().grid.services) services->note_print();
  if (!args[0]) return uint32_t(-1);
  std::string format = thread.text(args[0]), text;
  uint64_t cursor = args[1], count = 0;
  for (size_t at = 0; at < format.size(); at++) {
    if (format[at] != '%') {
      text += format[at];
      continue;
    }
    std::string head = "%";
    for (at++; at < format.size() && strchr("-+ #0123456789.*", format[at]); at++) {
      if (format[at] != '*') {
        head += format[at];
        continue;
      }
      // A negative precision counts as none. A negative width reads as the flag `-` and a width.
      int number = thread.take<int>(cursor);
      if (head.back() == '.' && number < 0) head.pop_back();
      else head += std::to_string(number);
    }
    std::string size;
    while (at < format.size() && strchr("hlzjt", format[at])) size += format[at++];
    if (at == format.size()) break;
    char kind = format[at];
    if (size.size() > 2) size.resize(2);
    if (strchr("diouxX", kind) && !size.empty() && size[0] != 'h')
      text += formatted(head + "ll" + kind, thread.take<long long>(cursor));
    else if (strchr("diouxX", kind))
      text += formatted(head + (size == "h" || size == "hh" ? size : "") + kind,
                        thread.take<int>(cursor));
    else if (kind == 'c') text += formatted(head + kind, thread.take<int>(cursor));
    else if (strchr("aAeEfFgG", kind)) text += formatted(head + kind, thread.take<double>(cursor));
    else if (kind == 'p') text += formatted(head + kind, thread.take<void*>(cursor));
    else if (kind == 's')
      text += formatted(head + kind, thread.text(thread.take<uint64_t>(cursor)).c_str());
    else text += kind == '%' ? "%" : head + size + kind;
    count += kind != '%';
  }
  Output& output = immortal<Output>();
  std::lock_guard hold(output.lock);
  output.text += text;
  if (output.text.size() > kMaxBufferedOutput) output.flush();
  return count;
}

uint64_t assertion_failed(const Thread& thread, const uint64_t* args) {
  report(thread.text(args[1]) + ":" + std::to_string(uint32_t(args[2])) + ": " +
         thread.text(args[3]) + ": Assertion `" + thread.text(args[0]) + "` failed.");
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

// Code for sm_120 calls these only for a copy into another block of the cluster.
uint64_t remote_bulk_copy(const Thread&, const uint64_t*) {
  abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "an unsupported bulk copy into another block");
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

uint64_t call(HostFunction function, const Thread& thread, const uint64_t* args) {
  switch (function) {
    case HostFunction::kPrintf: return device_printf(thread, args);
    case HostFunction::kAssert: return assertion_failed(thread, args);
    case HostFunction::kMalloc: return device_malloc(thread, args);
    case HostFunction::kFree: return device_free(thread, args);
    case HostFunction::kRemoteBulkCopy: return remote_bulk_copy(thread, args);
    case HostFunction::kGridHandle: return get_grid_handle(thread, args);
    case HostFunction::kGridSync: return synchronize_grid(thread, args);
    case HostFunction::kSetCondition: return set_condition(thread, args);
  }
  __builtin_unreachable();
}

// Row 0 has each lane's function, and gets its result. The next rows have the arguments.
void host_call(uint64_t (*rows)[kWarpSize], const char* local, int width, uint32_t mask) {
  for (int lane : Lanes{mask}) {
    uint64_t index = rows[0][lane] - kFirstHostFunction;
    if (index >= std::size(kHostFunctionNames))
      abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "an unsupported call to", rows[0][lane]);
    uint64_t args[] = {rows[1][lane], rows[2][lane], rows[3][lane], rows[4][lane]};
    rows[0][lane] = call(HostFunction(index), {local, width, lane}, args);
  }
}

}  // namespace

void flush_device_output() {
  Output& output = immortal<Output>();
  std::lock_guard hold(output.lock);
  if (!output.text.empty()) output.flush();
}

void add_host_call_imports(Imports& imports) { imports.add(kHostCallImport, host_call); }

}  // namespace cubinkit
