#include "device_runtime.h"

#include <algorithm>
#include <cstring>
#include <ranges>

namespace cubinkit {
namespace {

enum RuntimeError : uint32_t {
  kInvalidConfiguration = 9,
  kInvalidPitch = 12,
  kInvalidDirection = 21,
  kTooManyPending = 69,
  kInvalidFunction = 98,
};
struct ErrorText {
  uint32_t code;
  char name[40], text[88];
};
// Those that the calls here can give, as the host's runtime words them.
constexpr ErrorText kErrors[] = {
    {CUDA_SUCCESS, "cudaSuccess", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "cudaErrorInvalidValue", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "cudaErrorMemoryAllocation", "out of memory"},
    {kInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {kInvalidPitch, "cudaErrorInvalidPitchValue", "invalid pitch argument"},
    {kInvalidDirection, "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy"},
    {kTooManyPending, "cudaErrorLaunchPendingCountExceeded",
     "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount"},
    {kInvalidFunction, "cudaErrorInvalidDeviceFunction", "invalid device function"},
    {CUDA_ERROR_INVALID_DEVICE, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {CUDA_ERROR_UNSUPPORTED_LIMIT, "cudaErrorUnsupportedLimit",
     "limit is not supported on this architecture"},
    {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "cudaErrorLaunchOutOfResources",
     "too many resources requested for launch"},
    {CUDA_ERROR_INVALID_CLUSTER_SIZE, "cudaErrorInvalidClusterSize",
     "a kernel launch error has occurred due to cluster misconfiguration"},
};

constexpr uint64_t kTailLaunch = 3, kFireAndForget = 4;
constexpr uint64_t kFirstHandle = 0xfbull << 56;  // of streams and events, which have no state
constexpr uint32_t kDeviceToDevice = 3, kDefaultDirection = 4, kFourByteBanks = 1;
constexpr size_t kMaxParameterSize = 32 * 1024;

// The start of cudaFuncAttributes, which is all that a kernel is told.
struct FunctionAttributes {
  size_t shared_size, constant_size, local_size;
  uint32_t max_threads, registers, ptx_sm, sm;
};

// cudaMemcpy3DParms.
struct CopyParameters {
  struct Side {
    Array* array;
    size_t x, y, z;
    char* start;
    size_t pitch, width, height;
  } source, target;
  size_t width, height, depth;
  uint32_t kind;
};

char* next_pointer(RuntimeCaller& caller) { return reinterpret_cast<char*>(caller.next()); }

Shape next_shape(RuntimeCaller& caller) {
  Shape shape = {};
  for (Dim3* extents : {&shape.grid, &shape.block})
    for (uint32_t& each : *extents) each = caller.next();
  shape.shared_size = caller.next();
  return shape;
}

Box::Side rows_at(char* start, size_t pitch = 0, size_t height = 0) {
  return {0, 0, 0, 0, kDevice, nullptr, start, nullptr, nullptr, pitch, height};
}

Box::Side next_rows(RuntimeCaller& caller) {
  char* start = next_pointer(caller);
  return rows_at(start, caller.next());
}

Box::Side rows_of(const CopyParameters::Side& given) {
  Box::Side side = rows_at(given.start, given.pitch, given.height);
  side.x = given.x, side.y = given.y, side.z = given.z;
  return side;
}

// The texts lie in device memory, where a kernel may read them.
uint64_t error_text(uint32_t code, bool wants_name, int device) {
  static std::once_flag is_made[kMaxDevices];
  static char* copies[kMaxDevices];
  auto* found = std::ranges::find(kErrors, code, &ErrorText::code);
  if (found == std::end(kErrors))
    refuse("without libcudadevrt's machine code, the text of error " + std::to_string(code) +
           " is");
  std::call_once(is_made[device], [&] {
    copies[device] = memory().allocate({sizeof kErrors, MemoryKind::kModule, device});
    active_device().copy(copies[device], reinterpret_cast<const char*>(kErrors), sizeof kErrors);
  });
  const char* text = wants_name ? found->name : found->text;
  return uintptr_t(copies[device]) + (uintptr_t(text) - uintptr_t(kErrors));
}

// A GPU leaves open what happens with the host's streams.
void require_stream(uint64_t stream) {
  if (stream > kFireAndForget && stream >> 56 != kFirstHandle >> 56)
    reject("a use of the stream " + hex(stream) + ", which no kernel has made,",
           CUDA_ERROR_INVALID_HANDLE);
}

}  // namespace

uint64_t GridRuntime::call(RuntimeFunction function, RuntimeCaller& caller) {
  using enum RuntimeFunction;
  switch (function) {
    case kGetLastError:
    case kPeekAtLastError: return last_error(caller, function == kGetLastError);
    case kGetErrorName:
    case kGetErrorString:
      return error_text(caller.next(), function == kGetErrorName, launch_.context.device);
    case kGetParameterBuffer: {
      size_t size = (caller.next(), caller.next());
      return size <= kMaxParameterSize ? add_buffer({size}) : 0;
    }
    case kGetParameterBufferV2: {
      uint64_t handle = caller.next();
      Kernel* kernel = find_kernel(handle);
      size_t size = kernel ? kernel->parameter_size : kMaxParameterSize;
      require(size <= kMaxParameterSize, "a launch with over 32 KiB of parameters");
      return add_buffer({size, handle, next_shape(caller)});
    }
    default: break;
  }
  try {
    return carry_out(function, caller), CUDA_SUCCESS;
  } catch (Error error) {
    std::lock_guard hold(lock_);
    return errors_[caller.id()] = error.code;
  }
}

void GridRuntime::carry_out(RuntimeFunction function, RuntimeCaller& caller) {
  using enum RuntimeFunction;
  switch (function) {
    case kLaunchDevice: {
      uint64_t kernel = caller.next(), address = caller.next();
      Buffer given = {0, kernel, next_shape(caller)};
      return launch(address, given, caller.next());
    }
    case kLaunchDeviceV2: {
      uint64_t address = caller.next();
      return launch(address, {}, caller.next());
    }
    case kStreamCreateWithFlags:
    case kEventCreateWithFlags: {
      uint64_t place = caller.next(), handle = kFirstHandle + unique_id();
      return check(place), caller.write(place, &handle, sizeof handle);
    }
    // An event can only stand for earlier work, and that runs first anyway.
    case kEventRecord:
    case kEventRecordWithFlags: caller.next(); [[fallthrough]];
    case kStreamWaitEvent:
    case kStreamDestroy: {
      uint64_t stream = caller.next();
      return require_stream(stream), check(stream != kTailLaunch && stream != kFireAndForget);
    }
    case kEventDestroy: return check(caller.next());
    case kMalloc: {
      uint64_t place = caller.next(), size = caller.next();
      check(place && size);
      void* start = launch_.services().allocate(size);
      return check(start, CUDA_ERROR_OUT_OF_MEMORY), caller.write(place, &start, sizeof start);
    }
    case kFree:
      if (char* start = next_pointer(caller); start && !launch_.services().free(start))
        reject("a free of what is not allocated, at " + hex(uintptr_t(start)),
               CUDA_ERROR_ILLEGAL_ADDRESS);
      return;
    case kMemcpyAsync:
    case kMemcpy2DAsync: {
      bool is_flat = function == kMemcpyAsync;
      Box box = {};
      for (Box::Side* side : {&box.target, &box.source})
        *side = is_flat ? rows_at(next_pointer(caller)) : next_rows(caller);
      box.width = caller.next(), box.height = is_flat ? 1 : caller.next(), box.depth = 1;
      uint32_t kind = caller.next();
      return copy(box, kind, caller.next());
    }
    case kMemcpy3DAsync: {
      CopyParameters it;
      uint64_t place = caller.next();
      check(place), caller.read(&it, place, sizeof it);
      check(!it.source.array && !it.target.array);
      Box box = {rows_of(it.source), rows_of(it.target), it.width, it.height, it.depth};
      return copy(box, it.kind, caller.next());
    }
    case kMemsetAsync:
    case kMemset2DAsync:
    case kMemset3DAsync: {
      int axes = function == kMemsetAsync ? 1 : function == kMemset2DAsync ? 2 : 3;
      Box::Side target = axes == 1 ? rows_at(next_pointer(caller)) : next_rows(caller);
      if (axes == 3) caller.next(), target.height = caller.next();
      uint32_t value = caller.next();
      Extent extent = {1, 1, 1};
      for (int axis = 0; axis < axes; axis++) extent[axis] = caller.next();
      return fill(target, value, extent, caller.next());
    }
    default: return answer_query(function, caller);
  }
}

void GridRuntime::answer_query(RuntimeFunction function, RuntimeCaller& caller) {
  using enum RuntimeFunction;
  const Context& context = launch_.context;
  uint64_t place = caller.next();
  check(place);
  auto give = [&](auto value) { caller.write(place, &value, sizeof value); };
  switch (function) {
    case kGetDevice: return give(context.device);
    case kGetDeviceCount: return give(device_count());
    case kDeviceGetCacheConfig: return give(context.cache_config.load());
    case kDeviceGetSharedMemConfig: return give(kFourByteBanks);
    case kDeviceGetLimit: {
      uint32_t limit = caller.next();
      check(limit < std::size(context.limits), CUDA_ERROR_UNSUPPORTED_LIMIT);
      return give(context.limits[limit].load());
    }
    case kDeviceGetAttribute: {
      uint32_t attribute = caller.next(), device = caller.next();
      check(device < uint32_t(device_count()), CUDA_ERROR_INVALID_DEVICE);
      check(attribute && attribute <= kLastAttribute);
      return give(device_attribute(attribute, device));
    }
    default: break;
  }
  const Kernel* it = find_kernel(caller.next());
  check(it, kInvalidFunction);
  if (function == kFuncGetAttributes)
    return give(FunctionAttributes{it->shared_size, it->constant_size, it->stack_size,
                                   uint32_t(max_threads(*it)), it->registers, it->ptx_sm, it->sm});
  int threads = caller.next();
  check(threads > 0), give(resident_blocks(*it, threads, caller.next()));
}

uint32_t GridRuntime::last_error(const RuntimeCaller& caller, bool clears) {
  std::lock_guard hold(lock_);
  auto found = errors_.find(caller.id());
  if (found == errors_.end()) return CUDA_SUCCESS;
  return clears ? errors_.extract(found).mapped() : found->second;
}

// Null if the number is not a kernel's address.
Kernel* GridRuntime::find_kernel(uint64_t handle) {
  if (handle >> 56 != kFirstKernelHandle >> 56) {
    if (handle) refuse("a kernel's address that was not taken in device code is");
    return nullptr;
  }
  std::lock_guard hold(lock_);
  if (auto found = kernels_.find(handle); found != kernels_.end()) return found->second;
  for (auto& [name, kernel] : launch_.module().kernels())
    if (kernel.handle == handle) return kernels_[handle] = &kernel;
  refuse("launching a kernel of another module is");
}

uint64_t GridRuntime::add_buffer(Buffer buffer) {
  std::lock_guard hold(lock_);
  uint64_t address = uintptr_t(descendants_.scratch(buffer.size));
  return buffers_[address] = std::move(buffer), address;
}

// Without a `given` kernel and shape, they are those that the buffer was asked for with.
void GridRuntime::launch(uint64_t address, std::optional<Buffer> given, uint64_t stream) {
  std::unique_lock hold(lock_);
  auto entry = buffers_.extract(address);
  hold.unlock();
  check(entry || (given && !address));
  const Buffer& wanted = given ? *given : entry.mapped();
  ChildWork work(find_kernel(wanted.kernel), wanted.shape);
  check(work.kernel, kInvalidFunction);
  try {
    check_launch(work.shape, *work.kernel);
  } catch (const Failure& failure) {
    if (is_verbose()) report("a launch from a kernel has failed: " + failure.cause);
    bool is_plain = failure.code == CUDA_ERROR_INVALID_VALUE;
    throw Error{is_plain ? uint32_t(kInvalidConfiguration) : uint32_t(failure.code)};
  }
  work.parameters.resize(work.kernel->parameter_size);
  if (size_t size = entry ? std::min(entry.mapped().size, work.parameters.size()) : 0)
    active_device().copy(work.parameters.data(), reinterpret_cast<char*>(address), size);
  add(std::move(work), stream);
}

void GridRuntime::copy(const Box& given, uint32_t kind, uint64_t stream) {
  if (!given.width || !given.height || !given.depth) return;
  check(kind == kDeviceToDevice || kind == kDefaultDirection, kInvalidDirection);
  Box box = given;
  for (Box::Side* side : {&box.source, &box.target}) {
    check(side->device);
    check((box.height == 1 && box.depth == 1) || box.width <= side->pitch, kInvalidPitch);
    // The Python API passes the host's own arrays.
    if (launch_.is_quiet()) side->type = kUnified;
  }
  add(ChildWork(std::make_shared<Copy>(box)), stream);
}

void GridRuntime::fill(const Box::Side& target, uint32_t value, Extent extent, uint64_t stream) {
  auto [width, height, depth] = extent;
  if (!width || !height || !depth) return;
  check(target.device && ((height == 1 && depth == 1) || width <= target.pitch));
  check(depth == 1 || height <= target.height);
  for (size_t z = 0; z < depth; z++) {
    char* slice = target.device + z * target.height * target.pitch;
    Fill::Parameters rows = {slice, target.pitch, value & 0xff, 1, width, height};
    add(ChildWork(std::make_shared<Fill>(rows)), stream);
  }
}

// How much other work is pending at once depends on a GPU's timing, so only tail launches count.
void GridRuntime::add(ChildWork work, uint64_t stream) {
  require_stream(stream);
  std::lock_guard hold(lock_);
  if (stream != kTailLaunch) return children_.push_back(std::move(work));
  if (tails_.size() < launch_.context.limits[kPendingLimit])
    return tails_.push_back(std::move(work));
  static std::atomic_flag reported;
  if (!reported.test_and_set())
    report("a tail launch has failed: there are cudaLimitDevRuntimePendingLaunchCount already");
  throw Error{kTooManyPending};
}

void GridRuntime::hand_over() {
  for (std::vector<ChildWork>* list : {&tails_, &children_})
    for (ChildWork& each : *list | std::views::reverse) descendants_.add(std::move(each));
}

}  // namespace cubinkit
