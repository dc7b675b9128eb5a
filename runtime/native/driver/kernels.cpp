// Kernels: their attributes, occupancy and launches.
#include <algorithm>
#include <cstring>

#include "../engine/imports.h"
#include "../loader/module.h"
#include "api.h"

namespace cubinkit {
namespace {

enum FunctionAttribute {
  kMaxThreads,
  kSharedSize,
  kConstantSize,
  kLocalSize,
  kRegisters,
  kPtxVersion,
  kBinaryVersion,
  kMaxDynamicShared = 8,
  kCarveout,
  kClusterWidth = 11,
  kAllowsLargeClusters = 14,
  kLastFunctionAttribute = 15,
};
enum LaunchAttributeId {
  kCooperative = 2,
  kClusterDimension = 4,
  kProgrammaticEvent = 7,
  kCompletionEvent = 12
};
enum Extra : uintptr_t { kEnd, kBufferPointer, kBufferSize };

constexpr uint32_t kPortableClusterSize = 8, kMaxClusterSize = 16;
constexpr size_t kRegisterUnit = 256, kWarpUnit = 4, kSharedUnit = 128, kStackAlignment = 16;

// CUlaunchConfig.
struct LaunchConfig {
  Dim3 grid, block;
  unsigned shared_size;
  Stream* stream;
  struct Attribute {
    int id;
    alignas(8) uint32_t value[16];
  }* attributes;
  unsigned attribute_count;

  const uint32_t* find(int id) const {
    for (unsigned i = 0; i < attribute_count; i++)
      if (attributes[i].id == id) return attributes[i].value;
    return nullptr;
  }
};

thread_local const Refusal* last_refusal;

Kernel& get(Kernel* kernel) {
  require(is_kernel(kernel), CUDA_ERROR_INVALID_HANDLE);
  return *kernel;
}

size_t warps_by_registers(const Kernel& kernel) {
  size_t per_warp = round_up(std::max(kernel.registers, 1u) * kWarpSize, kRegisterUnit);
  return device_attribute(kRegistersPerMultiprocessor) / per_warp / kWarpUnit * kWarpUnit;
}

size_t max_threads(const Kernel& kernel) {
  size_t bound = kernel.max_threads ? kernel.max_threads : SIZE_MAX;
  return std::min({bound, warps_by_registers(kernel) * kWarpSize,
                   size_t(device_attribute(kMaxThreadsPerBlock))});
}

int function_attribute(const Kernel& kernel, int attribute) {
  require(attribute >= 0 && attribute <= kLastFunctionAttribute);
  switch (attribute) {
    case kMaxThreads: return max_threads(kernel);
    case kSharedSize: return kernel.shared_size;
    case kConstantSize: return kernel.constant_size;
    case kLocalSize: return kernel.local_size;
    case kRegisters: return kernel.registers;
    case kPtxVersion: return kernel.ptx_sm;
    case kBinaryVersion: return kernel.sm;
    case kMaxDynamicShared: return kernel.max_dynamic_shared_size;
    case kCarveout: return kernel.carveout;
    case kClusterWidth:
    case kClusterWidth + 1:
    case kClusterWidth + 2: return kernel.required_cluster[attribute - kClusterWidth];
    case kAllowsLargeClusters: return kernel.allows_large_clusters;
    default: return 0;
  }
}

int resident_blocks(const Kernel& kernel, size_t threads, size_t dynamic_shared) {
  if (threads > max_threads(kernel) || dynamic_shared > kernel.max_dynamic_shared_size) return 0;
  size_t warps = round_up(threads, kWarpSize) / kWarpSize;
  size_t shared = round_up(kernel.shared_size + dynamic_shared + device_attribute(kReservedShared),
                           kSharedUnit);
  return std::min({size_t(device_attribute(kMaxBlocksPerMultiprocessor)),
                   device_attribute(kMaxThreadsPerMultiprocessor) / kWarpSize / warps,
                   warps_by_registers(kernel) / warps,
                   device_attribute(kSharedPerMultiprocessor) / shared});
}

uint32_t checked_threads(const LaunchConfig& config, const Kernel& kernel) {
  for (int axis = 0; axis < 3; axis++) {
    require(config.block[axis] - 1 < uint32_t(device_attribute(kMaxBlockDimX + axis)));
    require(config.grid[axis] - 1 < uint32_t(device_attribute(kMaxGridDimX + axis)));
  }
  uint32_t threads = config.block[0] * config.block[1] * config.block[2];
  require(threads <= (kernel.max_threads ? kernel.max_threads : ~0u) &&
          threads <= uint32_t(device_attribute(kMaxThreadsPerBlock)));
  require(!kernel.required_block[0] || kernel.required_block == config.block);
  require(config.shared_size <= kernel.max_dynamic_shared_size &&
          kernel.shared_size <= size_t(device_attribute(kMaxSharedPerBlock)));
  require(threads <= max_threads(kernel), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  for (int id : {kProgrammaticEvent, kCompletionEvent})
    if (config.find(id))
      throw Failure{CUDA_ERROR_NOT_SUPPORTED,
                    "launch attribute " + std::to_string(id) + " is not supported"};
  return threads;
}

uint32_t max_cluster_size(const Kernel& kernel) {
  if (!device_attribute(kClusterLaunch)) return 1;
  return kernel.allows_large_clusters ? kMaxClusterSize : kPortableClusterSize;
}

// The shape of the launch's clusters, if it has asked for any.
std::optional<Dim3> cluster_of(const LaunchConfig& config, const Kernel& kernel) {
  const uint32_t* given = config.find(kClusterDimension);
  Dim3 shape = given && given[0] ? Dim3{given[0], given[1], given[2]} : kernel.required_cluster;
  if (!shape[0]) return {};
  uint64_t size = 1;
  for (int axis = 0; axis < 3; axis++) {
    require(shape[axis] && config.grid[axis] % shape[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
    require((size *= shape[axis]) <= max_cluster_size(kernel), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
  require(!kernel.required_cluster[0] || shape == kernel.required_cluster,
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
  return shape;
}

uint64_t resident_in_device(const LaunchConfig& config, const Kernel& kernel) {
  size_t threads = size_t(config.block[0]) * config.block[1] * config.block[2];
  require(threads);
  return resident_blocks(kernel, threads, config.shared_size) *
         device_attribute(kMultiprocessorCount);
}

void pack_parameters(const Kernel& kernel, void** values, void** extra, char* packed) {
  require(!(values && extra));
  if (!extra) {
    for (auto [offset, size] : kernel.parameters)
      memcpy(packed + offset, &out(static_cast<char*>(out(values++))), size);
    return;
  }
  char* buffer = nullptr;
  size_t size = 0;
  for (; uintptr_t(extra[0]) != kEnd; extra += 2) {
    require(uintptr_t(extra[0]) == kBufferPointer || uintptr_t(extra[0]) == kBufferSize);
    if (uintptr_t(extra[0]) == kBufferPointer) buffer = static_cast<char*>(extra[1]);
    else size = out(static_cast<size_t*>(extra[1]));
  }
  require(size >= kernel.parameter_size);
  if (kernel.parameter_size) memcpy(packed, &out(buffer), kernel.parameter_size);
}

void launch(const LaunchConfig& config, Kernel& kernel, void** values, void** extra) {
  Context& context = usable_context();
  require_stream(config.stream);
  uint32_t threads = checked_threads(config, kernel);
  std::vector<char> parameters(kernel.parameter_size + 2 * kPadding);
  pack_parameters(kernel, values, extra, &parameters[kPadding]);
  std::optional<Dim3> asked = cluster_of(config, kernel);
  Dim3 cluster = asked.value_or(Dim3{1, 1, 1});
  bool cooperative = config.find(kCooperative) && *config.find(kCooperative);
  uint64_t blocks = uint64_t(config.grid[0]) * config.grid[1] * config.grid[2];
  require(!cooperative || blocks <= resident_in_device(config, kernel),
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  uint32_t workspace[2] = {sizeof workspace, 0};  // its size, and the grid's barrier
  const Code& code = kernel.module->code(kernel, config.block, cluster != Dim3{1, 1, 1});
  if (code.refusal) {
    last_refusal = &*code.refusal;
    throw Failure{CUDA_ERROR_NO_BINARY_FOR_GPU, code.refusal->message};
  }
  uint32_t local_size = round_up(
      code.local_size + (code.recursive ? context.limits[kStackLimit].load() : 0), kStackAlignment);
  LaunchInfo info = {{},
                     {config.grid[0], config.grid[1], config.grid[2]},
                     config.shared_size,
                     local_size,
                     code.symbols.data(),
                     uint64_t(local_size) * code.width,
                     cooperative ? workspace : nullptr,
                     {cluster[0], cluster[1], cluster[2]},
                     0,
                     asked.has_value(),
                     0,
                     uint32_t(device_attribute(kMultiprocessorCount)),
                     0};
  // As on a GPU, the launch succeeds and a fault shows in the calls that follow.
  if (auto fault = run_grid({code.entry, code.mode, code.width, code.frame_size, threads, info,
                             &parameters[kPadding], code.placed, code.from_ptx})) {
    context.sticky_error = fault->code;
    flush_device_output();
    explain("kernel " + kernel.name + " stopped: " + fault->message);
  }
}

}  // namespace

ENTRY(cuLaunchKernelEx, 11060, const LaunchConfig* config, Kernel* kernel, void** values,
      void** extra) {
  last_refusal = nullptr;
  return guarded([&] { launch(out(config), get(kernel), values, extra); });
}

ENTRY(cuLaunchKernel, 4000, Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
      unsigned x, unsigned y, unsigned z, unsigned shared_size, Stream* stream, void** values,
      void** extra) {
  LaunchConfig config = {{grid_x, grid_y, grid_z}, {x, y, z}, shared_size, stream, nullptr, 0};
  return cuLaunchKernelEx(&config, kernel, values, extra);
}

ENTRY(cuLaunchCooperativeKernel, 9000, Kernel* kernel, unsigned grid_x, unsigned grid_y,
      unsigned grid_z, unsigned x, unsigned y, unsigned z, unsigned shared_size, Stream* stream,
      void** values) {
  LaunchConfig::Attribute cooperative = {kCooperative, {1}};
  LaunchConfig config = {{grid_x, grid_y, grid_z}, {x, y, z}, shared_size, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, kernel, values, nullptr);
}

ENTRY(cuKernelGetFunction, 12000, Kernel** function, Kernel* kernel) {
  return guarded([&] { out(function) = &get(kernel); });
}
ENTRY(cuFuncGetModule, 11000, Module** module, Kernel* kernel) {
  return guarded([&] { out(module) = get(kernel).module; });
}
ENTRY(cuKernelGetLibrary, 12050, Module** library, Kernel* kernel) {
  return cuFuncGetModule(library, kernel);
}
ENTRY(cuFuncGetName, 12030, const char** name, Kernel* kernel) {
  return guarded([&] { out(name) = get(kernel).name.c_str(); });
}
ENTRY(cuKernelGetName, 12030, const char** name, Kernel* kernel) {
  return cuFuncGetName(name, kernel);
}

ENTRY(cuFuncGetParamInfo, 12040, Kernel* kernel, size_t index, size_t* offset, size_t* size) {
  return guarded([&] {
    require(index < get(kernel).parameters.size());
    out(offset) = kernel->parameters[index].offset,
    out_if_given(size, kernel->parameters[index].size);
  });
}
ENTRY(cuKernelGetParamInfo, 12040, Kernel* kernel, size_t index, size_t* offset, size_t* size) {
  return cuFuncGetParamInfo(kernel, index, offset, size);
}

ENTRY(cuKernelGetAttribute, 12000, int* value, int attribute, Kernel* kernel, int device) {
  return on_device(device, [&] { out(value) = function_attribute(get(kernel), attribute); });
}
ENTRY(cuFuncGetAttribute, 2020, int* value, int attribute, Kernel* kernel) {
  return cuKernelGetAttribute(value, attribute, kernel, 0);
}

ENTRY(cuKernelSetAttribute, 12000, int attribute, int value, Kernel* kernel, int device) {
  return on_device(device, [&] {
    if (attribute == kMaxDynamicShared) {
      require(value >= 0 &&
              get(kernel).shared_size + value <= size_t(device_attribute(kMaxSharedPerBlock)));
      kernel->max_dynamic_shared_size = value;
    } else if (attribute >= kClusterWidth && attribute < kAllowsLargeClusters) {
      require(value >= 0);
      get(kernel).required_cluster[attribute - kClusterWidth] = value;
    } else if (attribute == kAllowsLargeClusters) {
      get(kernel).allows_large_clusters = value;
    } else {
      require(attribute == kCarveout && value >= -1 && value <= 100);
      get(kernel).carveout = value;
    }
  });
}
ENTRY(cuFuncSetAttribute, 9000, Kernel* kernel, int attribute, int value) {
  return cuKernelSetAttribute(attribute, value, kernel, 0);
}

// A preference that the device is free to ignore.
ENTRY(cuFuncSetCacheConfig, 3000, Kernel* kernel, unsigned config) {
  return guarded([&] { get(kernel), require(config <= 3); });
}
ENTRY(cuKernelSetCacheConfig, 12000, Kernel* kernel, unsigned config) {
  return cuFuncSetCacheConfig(kernel, config);
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int* blocks, Kernel* kernel, int threads,
      size_t shared) {
  return guarded(
      [&] { require(threads > 0), out(blocks) = resident_blocks(get(kernel), threads, shared); });
}
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, int* blocks, Kernel* kernel,
      int threads, size_t shared) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}

ENTRY(cuOccupancyMaxPotentialBlockSize, 6050, int* least_grid, int* block, Kernel* kernel,
      size_t (*shared_for)(int), size_t shared, int limit) {
  return guarded([&] {
    int most = std::min<size_t>(max_threads(get(kernel)), limit > 0 ? limit : SIZE_MAX), best = 0;
    out(least_grid) = out(block) = 0;
    for (int threads = most; threads > 0; threads = round_up(threads, kWarpSize) - kWarpSize) {
      int blocks = resident_blocks(*kernel, threads, shared_for ? shared_for(threads) : shared);
      if (blocks * threads <= best) continue;
      best = blocks * threads;
      *block = threads, *least_grid = blocks * device_attribute(kMultiprocessorCount);
    }
  });
}
ENTRY(cuOccupancyMaxPotentialBlockSizeWithFlags, 7000, int* least_grid, int* block, Kernel* kernel,
      size_t (*shared_for)(int), size_t shared, int limit) {
  return cuOccupancyMaxPotentialBlockSize(least_grid, block, kernel, shared_for, shared, limit);
}

ENTRY(cuOccupancyMaxPotentialClusterSize, 11070, int* size, Kernel* kernel,
      const LaunchConfig* config) {
  return guarded([&] {
    out(size) =
        std::min<uint64_t>(max_cluster_size(get(kernel)), resident_in_device(out(config), *kernel));
  });
}
ENTRY(cuOccupancyMaxActiveClusters, 11070, int* count, Kernel* kernel, const LaunchConfig* config) {
  return guarded([&] {
    auto [x, y, z] = cluster_of(out(config), get(kernel)).value_or(Dim3{1, 1, 1});
    out(count) = resident_in_device(*config, *kernel) / (x * y * z);
  });
}

// For the Python API: why this thread's last launch was refused, if it was.
EXPORT int cubinkit_refusal(const char** reason, const char** instruction, const char** advice,
                            int64_t* address) {
  if (!last_refusal) return false;
  *reason = last_refusal->reason.c_str(), *instruction = last_refusal->instruction.c_str();
  *advice = last_refusal->advice.c_str(), *address = last_refusal->address;
  return true;
}

}  // namespace cubinkit
