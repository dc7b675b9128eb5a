// The functions of `cubinkit.h`.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <span>
#include <vector>

#include "../grid.h"
#include "../imports.h"
#include "../printing.h"
#include "cubinkit.h"
#include "stamp.h"

struct cubinkit_kernel : cubinkit::ObjectKernel {};

namespace cubinkit {
namespace {

// The limits of a GPU. The stack's is the driver's default.
constexpr uint32_t kMaxBlock[] = {1024, 1024, 64}, kMaxGrid[] = {0x7fffffff, 0xffff, 0xffff};
constexpr uint32_t kMultiprocessors = 8, kBlockSlots = 32;
constexpr size_t kRecursionStack = 1024, kStackAlignment = 16;

struct Catalogue {
  std::mutex lock;
  std::multimap<std::string, const cubinkit_kernel*> kernels;
};

struct LastError : std::string {};
std::string& last_error() { return per_thread<LastError>(); }

void insist(bool condition, const char* problem, Result code = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{code, problem};
}

uint32_t checked_threads(const cubinkit_kernel& kernel, const cubinkit_config& config) {
  for (int axis = 0; axis < 3; axis++) {
    insist(config.block[axis] - 1 < kMaxBlock[axis], "no block has that shape");
    insist(config.grid[axis] - 1 < kMaxGrid[axis], "no grid has that shape");
    insist(!kernel.cluster[0] || config.grid[axis] % kernel.cluster[axis] == 0,
           "the grid is not made of whole clusters", CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
  uint32_t threads = config.block[0] * config.block[1] * config.block[2];
  insist(threads <= kMaxBlockThreads && (!kernel.max_threads || threads <= kernel.max_threads),
         "the block has too many threads");
  insist(kernel.shared_size + config.dynamic_shared_size <= kMaxSharedSize,
         "the block has too much shared memory");
  uint64_t blocks = uint64_t(config.grid[0]) * config.grid[1] * config.grid[2];
  uint32_t resident = std::min(kWarpSlots / ((threads - 1) / kWarpSize + 1), kBlockSlots);
  insist(!config.cooperative || blocks <= resident * kMultiprocessors,
         "too many blocks to run at once", CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  return threads;
}

const ObjectCode& code_for(const cubinkit_kernel& kernel, const unsigned (&block)[3]) {
  for (const ObjectCode& it : std::span(kernel.code, kernel.code_count)) {
    bool fits = Size(it.size) == Size::kFixed
                    ? std::ranges::equal(it.block, block)
                    : Size(it.size) == Size::kAny || block[0] % kWarpSize == 0;
    if (fits) return it;
  }
  throw Failure{CUDA_ERROR_INVALID_VALUE, "it requires another block shape"};
}

void launch(const cubinkit_kernel& kernel, const cubinkit_config& config, void** arguments) {
  uint32_t threads = checked_threads(kernel, config);
  const ObjectCode& code = code_for(kernel, config.block);
  std::vector<char> room(kernel.parameter_size + 2 * kPadding);
  char* packed = &room[kPadding];
  for (auto [offset, size] : std::span(kernel.parameters, kernel.parameter_count)) {
    insist(arguments && *arguments, "an argument is missing");
    memcpy(packed + offset, *arguments++, size);
  }
  BlockExtents extents = {{config.block[0], config.block[1], config.block[2]}, threads};
  memcpy(packed - sizeof extents, &extents, sizeof extents);

  uint32_t workspace[2] = {sizeof workspace, 0};  // its size, and the grid's barrier
  LaunchInfo info = {};
  for (int axis = 0; axis < 3; axis++) {
    info.grid_dim[axis] = config.grid[axis];
    info.cluster_dim[axis] = std::max<uint64_t>(kernel.cluster[axis], 1);
  }
  info.dynamic_shared_size = config.dynamic_shared_size;
  info.local_size =
      round_up(kernel.local_size + (kernel.recursive ? kRecursionStack : 0), kStackAlignment);
  info.local_stride = info.local_size * code.width;
  info.symbols = code.symbols;
  info.grid_workspace = config.cooperative ? workspace : nullptr;
  info.clustered = kernel.cluster[0] != 0;
  info.multiprocessors = kMultiprocessors;
  std::optional<Failure> fault = run_grid({{reinterpret_cast<Entry>(code.entry), {}},
                                           Mode(code.mode),
                                           uint32_t(code.width),
                                           code.frame_size,
                                           threads,
                                           info,
                                           packed,
                                           kernel.placed != 0,
                                           kernel.from_ptx != 0});
  flush_device_output();
  if (fault) throw *fault;
}

}  // namespace
}  // namespace cubinkit

using namespace cubinkit;

EXPORT void CUBINKIT_REGISTER(const cubinkit_kernel* const* kernels, const ObjectImport* imports) {
  for (; imports->name; imports++) *imports->slot = find_import(imports->name);
  auto& known = immortal<Catalogue>();
  std::lock_guard hold(known.lock);
  for (; *kernels; kernels++) known.kernels.emplace((*kernels)->name, *kernels);
}

EXPORT const cubinkit_kernel* cubinkit_find(const char* name) {
  auto& known = immortal<Catalogue>();
  std::lock_guard hold(known.lock);
  std::string wanted = name ? name : "";
  size_t count = known.kernels.count(wanted);
  if (count == 1) return known.kernels.find(wanted)->second;
  last_error() = (count ? "several objects have a kernel " : "no object has a kernel ") + wanted;
  return nullptr;
}

EXPORT size_t cubinkit_parameter_size(const cubinkit_kernel* kernel, size_t index) {
  return kernel && index < kernel->parameter_count ? kernel->parameters[index].size : 0;
}

EXPORT void* cubinkit_variable(const cubinkit_kernel* kernel, const char* name, size_t* size) {
  for (auto* it = kernel && name ? kernel->variables : nullptr; it && it->name; it++) {
    if (strcmp(it->name, name)) continue;
    if (size) *size = it->size;
    return it->address;
  }
  last_error() = std::string("the kernel's module has no variable ") + (name ? name : "");
  return nullptr;
}

EXPORT int cubinkit_launch(const cubinkit_kernel* kernel, const cubinkit_config* config,
                           void** arguments) {
  try {
    insist(kernel && config, "there is no kernel, or no configuration");
    launch(*kernel, *config, arguments);
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    last_error() = (kernel ? std::string("kernel ") + kernel->name + ": " : "") + failure.message;
    return failure.code;
  } catch (const std::exception&) {
    last_error() = "there is no memory or thread to launch with";
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

EXPORT const char* cubinkit_error() { return last_error().c_str(); }
