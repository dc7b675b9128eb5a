// Kernels: their attributes and occupancy.
#include <algorithm>

#include "launch.h"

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
  kNeedsCluster,
  kClusterWidth,
  kAllowsLargeClusters = 14,
  kClusterPolicy,
};
constexpr uint32_t kPortableClusterSize = 8, kMaxClusterSize = 16;
constexpr size_t kRegisterUnit = 256, kWarpUnit = 4;

Kernel& get(Kernel* kernel) {
  require(is_kernel(kernel), CUDA_ERROR_INVALID_HANDLE,
          "the handle is not that of a kernel, or its module has been unloaded");
  return *kernel;
}

size_t warps_by_registers(const Kernel& kernel) {
  size_t per_warp = round_up(std::max(kernel.registers, 1u) * kWarpSize, kRegisterUnit);
  return device_attribute(kRegistersPerMultiprocessor) / per_warp / kWarpUnit * kWarpUnit;
}

int function_attribute(const Kernel& kernel, int attribute) {
  require(attribute >= 0 && attribute <= kClusterPolicy, "the attribute is unknown");
  switch (attribute) {
    case kMaxThreads: return max_threads(kernel);
    case kSharedSize: return kernel.shared_size;
    case kConstantSize: return kernel.constant_size;
    case kLocalSize: return kernel.stack_size;
    case kRegisters: return kernel.registers;
    case kPtxVersion: return kernel.ptx_sm;
    case kBinaryVersion: return kernel.sm;
    case kMaxDynamicShared: return kernel.max_dynamic_shared_size;
    case kCarveout: return kernel.carveout;
    case kClusterWidth:
    case kClusterWidth + 1:
    case kClusterWidth + 2: return kernel.required_cluster[attribute - kClusterWidth];
    case kNeedsCluster: return kernel.needs_cluster;
    case kAllowsLargeClusters: return kernel.allows_large_clusters;
    case kClusterPolicy: return kernel.cluster_policy;
    default: return 0;
  }
}

size_t shared_unit() { return machine().sm >= 80 ? 128 : 256; }

// A multiprocessor's shared memory follows the kernel's preference, as far as a block then fits.
size_t shared_capacity(const Kernel& kernel, size_t per_block) {
  size_t most = device_attribute(kSharedPerMultiprocessor);
  if (kernel.carveout < 0) return most;
  for (size_t kibibytes : shared_capacities())
    if (kibibytes * 1024 >= std::max(most * kernel.carveout / 100, per_block))
      return kibibytes * 1024;
  return most;
}

uint32_t max_cluster_size(const Kernel& kernel) {
  // The Python API loads code for any GPU.
  if (!device_attribute(kClusterLaunch) && kernel.sm < 90) return 1;
  uint32_t most = kernel.allows_large_clusters ? kMaxClusterSize : kPortableClusterSize;
  return kernel.max_cluster_size ? std::min(kernel.max_cluster_size, most) : most;
}

}  // namespace

Kernel& kernel_on(Kernel* handle, int device) {
  Module& module = get(handle).module->on_device(device);
  return &module == handle->module ? *handle : module.kernel(handle->name.c_str());
}

size_t max_threads(const Kernel& kernel) {
  size_t bound = kernel.max_threads ? kernel.max_threads : SIZE_MAX;
  return std::min({bound, warps_by_registers(kernel) * kWarpSize,
                   size_t(device_attribute(kMaxThreadsPerBlock))});
}

int resident_blocks(const Kernel& kernel, size_t threads, size_t dynamic_shared) {
  if (threads > max_threads(kernel) || dynamic_shared > kernel.max_dynamic_shared_size) return 0;
  size_t warps = round_up(threads, kWarpSize) / kWarpSize;
  size_t shared = round_up(kernel.shared_size + dynamic_shared + device_attribute(kReservedShared),
                           shared_unit());
  return std::min({size_t(device_attribute(kMaxBlocksPerMultiprocessor)),
                   device_attribute(kMaxThreadsPerMultiprocessor) / kWarpSize / warps,
                   warps_by_registers(kernel) / warps,
                   shared ? shared_capacity(kernel, shared) / shared : SIZE_MAX});
}

std::optional<Dim3> cluster_of(const Shape& launch, const Kernel& kernel) {
  const uint32_t* given = launch.find(kClusterDimension);
  Dim3 shape = given && given[0] ? Dim3{given[0], given[1], given[2]} : kernel.required_cluster;
  if (shape == Dim3{}) return {};
  uint64_t size = 1;
  for (int axis = 0; axis < 3; axis++) {
    require(shape[axis] && launch.grid[axis] % shape[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "the grid is not a whole number of clusters");
    require((size *= shape[axis]) <= max_cluster_size(kernel), CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "the cluster has more blocks than the kernel or the device allows");
  }
  require(!kernel.required_cluster[0] || shape == kernel.required_cluster,
          CUDA_ERROR_INVALID_CLUSTER_SIZE, "the kernel requires another shape of cluster");
  if (const uint32_t* preferred = launch.find(kPreferredCluster); preferred && preferred[0])
    for (int axis = 0; axis < 3; axis++)
      require(preferred[axis] && preferred[axis] % shape[axis] == 0 &&
                  launch.grid[axis] % preferred[axis] == 0,
              CUDA_ERROR_INVALID_CLUSTER_SIZE,
              "the preferred cluster must be whole clusters, and divide the grid");
  return shape;
}

uint64_t resident_in_device(const Shape& launch, const Kernel& kernel) {
  size_t threads = size_t(launch.block[0]) * launch.block[1] * launch.block[2];
  require(threads, "the block is empty");
  return resident_blocks(kernel, threads, launch.shared_size) *
         device_attribute(kMultiprocessorCount);
}

ENTRY(cuKernelGetFunction, 12000, Kernel** function, Kernel* kernel) {
  return guarded([&] { out(function) = &kernel_on(kernel); });
}
ENTRY(cuFuncGetModule, 11000, Module** module, Kernel* kernel) {
  return guarded([&] { out(module) = &get(kernel).module->library(); });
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
    require(index < get(kernel).parameters.size(), "the kernel has no such parameter");
    out(offset) = kernel->parameters[index].offset,
    out_if_given(size, kernel->parameters[index].size);
  });
}
ENTRY(cuKernelGetParamInfo, 12040, Kernel* kernel, size_t index, size_t* offset, size_t* size) {
  return cuFuncGetParamInfo(kernel, index, offset, size);
}

ENTRY(cuKernelGetAttribute, 12000, int* value, int attribute, Kernel* kernel, int device) {
  return on_device(device,
                   [&] { out(value) = function_attribute(kernel_on(kernel, device), attribute); });
}
ENTRY(cuFuncGetAttribute, 2020, int* value, int attribute, Kernel* kernel) {
  return cuKernelGetAttribute(value, attribute, kernel, current_device());
}

ENTRY(cuKernelSetAttribute, 12000, int attribute, int value, Kernel* kernel, int device) {
  return on_device(device, [&] {
    kernel = &kernel_on(kernel, device);
    if (attribute == kMaxDynamicShared) {
      require(
          value >= 0 && kernel->shared_size + value <= size_t(device_attribute(kMaxSharedPerBlock)),
          "static and dynamic shared memory together are over the device's limit for a block");
      kernel->max_dynamic_shared_size = value;
    } else if (attribute >= kClusterWidth && attribute < kAllowsLargeClusters) {
      require(value >= 0, "the value is negative"),
          require(!kernel->is_cluster_fixed, CUDA_ERROR_NOT_PERMITTED,
                  "the cluster's shape was fixed when the kernel was compiled");
      kernel->required_cluster[attribute - kClusterWidth] = value;
    } else if (attribute == kAllowsLargeClusters) {
      kernel->allows_large_clusters = value;
    } else if (attribute == kClusterPolicy) {
      require(value >= 0 && value <= 2, "the policy is unknown");
      kernel->cluster_policy = value;
    } else {
      require(attribute == kCarveout && value >= -1 && value <= 100,
              "the attribute cannot be set, or the percentage is out of range");
      kernel->carveout = value;
    }
  });
}
ENTRY(cuFuncSetAttribute, 9000, Kernel* kernel, int attribute, int value) {
  return cuKernelSetAttribute(attribute, value, kernel, current_device());
}

// A kernel is translated for each block shape, so nothing can be loaded before its launch.
ENTRY(cuFuncLoad, 12040, Kernel* kernel) {
  return guarded([&] { get(kernel); });
}
ENTRY(cuFuncIsLoaded, 12040, int* loaded, Kernel* kernel) {
  return guarded([&] { get(kernel), out(loaded) = true; });
}

// Preferences that the device is free to ignore.
ENTRY(cuFuncSetSharedMemConfig, 4020, Kernel* kernel, unsigned config) {
  return guarded([&] { get(kernel), require(config <= 2, "the configuration is unknown"); });
}
ENTRY(cuFuncSetCacheConfig, 3000, Kernel* kernel, unsigned config) {
  return guarded([&] { get(kernel), require(config <= 3, "the configuration is unknown"); });
}
ENTRY(cuKernelSetCacheConfig, 12000, Kernel* kernel, unsigned config) {
  return cuFuncSetCacheConfig(kernel, config);
}

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int* blocks, Kernel* kernel, int threads,
      size_t shared) {
  return guarded([&] {
    require(threads > 0, "the block is empty"),
        out(blocks) = resident_blocks(kernel_on(kernel), threads, shared);
  });
}
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, int* blocks, Kernel* kernel,
      int threads, size_t shared, unsigned flags) {
  if (flags > 1) return rejected("the flags are unknown");
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
}

ENTRY(cuOccupancyMaxPotentialBlockSize, 6050, int* least_grid, int* block, Kernel* kernel,
      size_t (*shared_for)(int), size_t shared, int limit) {
  return guarded([&] {
    kernel = &kernel_on(kernel);
    int most = std::min<size_t>(max_threads(*kernel), limit > 0 ? limit : SIZE_MAX), best = 0;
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
      size_t (*shared_for)(int), size_t shared, int limit, unsigned flags) {
  if (flags > 1) return rejected("the flags are unknown");
  return cuOccupancyMaxPotentialBlockSize(least_grid, block, kernel, shared_for, shared, limit);
}

ENTRY(cuOccupancyAvailableDynamicSMemPerBlock, 10020, size_t* size, Kernel* kernel, int blocks,
      int threads) {
  return guarded([&] {
    const Kernel& it = kernel_on(kernel);
    require(blocks > 0 && threads > 0 && resident_blocks(it, threads, 0) >= blocks,
            "so many blocks of that size do not fit in a multiprocessor");
    size_t fixed = it.shared_size + device_attribute(kReservedShared);
    size_t share = shared_capacity(it, fixed) / blocks / shared_unit() * shared_unit();
    out(size) = std::min(share - fixed, it.max_dynamic_shared_size);
  });
}

ENTRY(cuOccupancyMaxPotentialClusterSize, 11070, int* size, Kernel* kernel,
      const LaunchConfig* config) {
  return guarded([&] {
    const Kernel& it = kernel_on(kernel);
    auto [x, y, z] = it.required_cluster;
    uint64_t resident = resident_in_device(out(config).shape(), it);
    out(size) = x ? x * y * z : std::min<uint64_t>(max_cluster_size(it), resident);
  });
}
ENTRY(cuOccupancyMaxActiveClusters, 11070, int* count, Kernel* kernel, const LaunchConfig* config) {
  return guarded([&] {
    // cuBLASLt and cuSPARSELt ask from 32 blocks down. After an error they drop their best kernels.
    Shape shape = out(config).shape();
    const uint32_t* asked = shape.find(kClusterDimension);
    bool is_too_large = asked && uint64_t(asked[0]) * asked[1] * asked[2] > kMaxClusterSize;
    if (is_too_large && kernel_on(kernel).allows_large_clusters) return void(out(count) = 0);
    std::optional<Dim3> cluster = cluster_of(shape, kernel_on(kernel));
    require(cluster.has_value(), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    auto [x, y, z] = *cluster;
    out(count) = resident_in_device(config->shape(), kernel_on(kernel)) / (x * y * z);
  });
}

}  // namespace cubinkit
