#include "launch.h"

#include <algorithm>
#include <cstring>

#include "../findings.h"
#include "../journal.h"
#include "../loader/accelerator.h"
#include "../memory/ledger.h"
#include "../process.h"
#include "device_runtime.h"
#include "events.h"
#include "green_contexts.h"
#include "hazards.h"
#include "multicast.h"
#include "permits.h"

namespace cubinkit {
namespace {

enum Extra : uintptr_t { kEnd, kBufferPointer, kBufferSize };

thread_local const Problem* last_refusal;
struct LentArrays : std::vector<Range> {};

bool are_launches_blocking() {
  static const bool wanted = is_set("CUDA_LAUNCH_BLOCKING");
  return wanted;
}

void require_at_most(uint64_t value, uint64_t most, const char* what, const Kernel& kernel,
                     Result code = CUDA_ERROR_INVALID_VALUE) {
  if (value <= most) return;
  reject("kernel " + demangled(kernel.name) + " has " + std::to_string(value) + " " + what +
             ", and may have " + std::to_string(most),
         code);
}

void check_extents(Dim3 extents, int first_limit, const char* what) {
  Dim3 most;
  for (int axis = 0; axis < 3; axis++) most[axis] = device_attribute(first_limit + axis);
  for (int axis = 0; axis < 3; axis++)
    if (extents[axis] - 1 >= most[axis])
      reject(std::string("the ") + what + " is " + dim3_text(extents) +
             ", and must be from (1, 1, 1) to " + dim3_text(most));
}

void check_shape(const Shape& shape, const Kernel& kernel) {
  check_extents(shape.block, kMaxBlockDimX, "block"),
      check_extents(shape.grid, kMaxGridDimX, "grid");
  uint32_t threads = shape.block[0] * shape.block[1] * shape.block[2];
  require_at_most(threads, device_attribute(kMaxThreadsPerBlock), "threads in a block", kernel);
  if (kernel.max_threads)
    require_at_most(threads, kernel.max_threads, "threads in a block with launch bounds", kernel);
  if (kernel.required_block[0] && kernel.required_block != shape.block)
    reject("the kernel was compiled for blocks of " + dim3_text(kernel.required_block));
  require_at_most(shape.shared_size, kernel.max_dynamic_shared_size,
                  "bytes of dynamic shared memory", kernel);
  require_at_most(kernel.shared_size, device_attribute(kMaxSharedPerBlock),
                  "bytes of static shared memory", kernel);
  require_at_most(threads, max_threads(kernel), "threads in a block at its number of registers",
                  kernel, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  if (const uint32_t* percent = shape.find(kPreferredCarveout))
    require(*percent + 1 <= 101, "the carveout is not a percentage");
  if (shape.find(kDeviceUpdatable) && *shape.find(kDeviceUpdatable))
    throw Failure{CUDA_ERROR_NOT_SUPPORTED, "updating a graph from a kernel is not supported",
                  true};
}

void check_cooperation(const Shape& shape, const Kernel& kernel, const Context& context) {
  if (!shape.is_cooperative()) return;
  uint64_t most = resident_in_device(shape, kernel) / device_attribute(kMultiprocessorCount) *
                  multiprocessors_of(context);
  if (uint64_t(shape.grid[0]) * shape.grid[1] * shape.grid[2] > most)
    reject("the grid is " + dim3_text(shape.grid) + ", and " + std::to_string(most) +
               " blocks can run at once",
           CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

void pack_parameters(const Kernel& kernel, void** values, void** extra, char* packed) {
  require(!(values && extra), "the parameters are given both one by one and as a buffer");
  if (!extra) {
    for (auto [offset, size] : kernel.parameters)
      memcpy(packed + offset, &out(static_cast<char*>(out(values++))), size);
    return;
  }
  char* buffer = nullptr;
  size_t size = 0;
  for (; uintptr_t(extra[0]) != kEnd; extra += 2) {
    require(uintptr_t(extra[0]) == kBufferPointer || uintptr_t(extra[0]) == kBufferSize,
            "an extra option is unknown");
    if (uintptr_t(extra[0]) == kBufferPointer) buffer = static_cast<char*>(extra[1]);
    else size = out(static_cast<size_t*>(extra[1]));
  }
  if (!kernel.parameter_size) return;
  // A program may leave out the end that its kernel does not read. Here that reads as zeros.
  require(size, "the size of the parameter buffer is 0 or is not given"),
      memcpy(packed, &out(buffer), std::min<size_t>(size, kernel.parameter_size));
}

}  // namespace

Shape LaunchConfig::shape() const {
  Shape it = {grid, block, shared_size, {}};
  require(attributes || !attribute_count, "the list of attributes is null");
  for (auto& [id, value] : std::span(attributes, attribute_count))
    require_launch_attribute(id), it.attributes[id] = value;
  return it;
}

std::optional<Dim3> check_launch(const Shape& shape, const Kernel& kernel) {
  check_shape(shape, kernel);
  std::optional<Dim3> cluster = cluster_of(shape, kernel);
  require(cluster || !kernel.needs_cluster, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "the kernel needs a cluster shape");
  return cluster;
}

Launch::Launch(Context& context, Kernel* handle, Shape wanted, void** given, void** extra,
               const Launch* ancestor)
    : Task(TaskType::kKernel),
      context(context),
      kernel(handle),
      shape(std::move(wanted)),
      quiet_(ancestor ? ancestor->quiet_ : last_failure().quiet) {
  Kernel& it = kernel_on(handle, context.device);
  // The Python API keeps its modules in a context of their own.
  require(!it.module->owner || it.module->owner == &context || quiet_, CUDA_ERROR_INVALID_HANDLE,
          "the kernel's module is of another context");
  library_ = it.module->library().shared_from_this();
  // The runtime that has loaded the module has registered its exit handlers by now.
  if (!library_->was_launched.exchange(true)) watch_for_exit();
  launch_.cluster = check_launch(shape, it);
  size_t handles_start = round_up(it.parameter_size, sizeof(uint32_t));
  size_t handles_size = it.module->references.size() * sizeof(uint32_t);
  size_t packed_size = handles_size ? handles_start + handles_size : it.parameter_size;
  parameters_.resize(packed_size + 2 * kPadding);
  char* packed = &parameters_[kPadding];
  bindings_ = bind_references(*it.module, packed + handles_start);
  pack_parameters(it, given, extra, packed);
  for (auto [offset, size] : it.parameters) values.push_back(packed + offset);
  launch_.is_cooperative = shape.is_cooperative();
  check_cooperation(shape, it, context);
  own_kernel_ = &it;
  variant_ = {shape.block, launch_.cluster && *launch_.cluster != Dim3{1, 1, 1}};
  lent_arrays_ = ancestor ? ancestor->lent_arrays_ : std::exchange(per_thread<LentArrays>(), {});
  launch_.name = &it.name, launch_.grid = shape.grid, launch_.block = shape.block;
  launch_.multiprocessors = device_attribute(kMultiprocessorCount);
  launch_.dynamic_shared_size = shape.shared_size;
  launch_.stack_limit = context.limits[kStackLimit];
  launch_.parameters = {packed, packed_size}, launch_.lent_arrays = lent_arrays_;
  // A module's kernels share one heap, whichever context launches them.
  auto* owner = static_cast<const Context*>(it.module->owner);
  launch_.services = owner ? const_cast<Context*>(owner) : &context;
  launch_.time_limit = Seconds(kernel_time_limit());
  if (accelerator() && is_accelerated()) return;
  versions_ = &it.module->versions(it, variant_);
  choose();
}

// The Python API passes the host's own arrays, so its kernels may use any memory.
bool Launch::holds(const Assumption& it) const {
  uint64_t pointer;
  memcpy(&pointer, &parameters_[kPadding + it.offset], sizeof pointer);
  return (pointer + it.rest) % it.alignment == 0 &&
         ((quiet_ && !MulticastMapping::count) || is_safe_root(context, pointer));
}

bool Launch::fits(const Code& code) const {
  if (code.facts.needs_plain_memory && MulticastMapping::count) return false;
  return std::ranges::all_of(code.facts.assumptions, [&](auto& each) { return holds(each); });
}

Launch::Choice Launch::choose() const {
  Variant variant = variant_;
  Versions* versions =
      versions_ ? versions_ : &own_kernel_->module->versions(*own_kernel_, variant);
  const Code* code = versions->optimized();
  if (code && !fits(*code)) {
    variant.exact = true, variant.multicast = MulticastMapping::count;
    versions = &own_kernel_->module->versions(*own_kernel_, variant);
    code = versions->optimized();
  }
  bool is_first_tier = !code || versions->always_swaps;
  if (is_first_tier) code = &versions->first();
  if (code->refusal) {
    last_refusal = &*code->refusal;
    throw failure_of(*code->refusal);
  }
  return {variant, *versions, *code, is_first_tier};
}

// An accelerator detects no bad access, so a doubtful pointer is left to the device, which does.
KernelLaunch Launch::accelerated() const {
  if (MulticastMapping::count) throw Declined{"the process has mapped a multicast object"};
  accelerator()->admit(launch_);
  const Code& code = own_kernel_->module->accelerated(*own_kernel_, shape.block);
  if (!fits(code)) throw Declined{"an argument is misaligned, or does not point to device memory"};
  KernelLaunch launch = launch_;
  launch.code = code.loaded.get();
  return launch;
}

bool Launch::is_accelerated() const {
  try {
    return accelerated(), true;
  } catch (const Declined&) {
    return false;
  }
}

std::optional<Failure> Launch::execute_anywhere(Context& running, DeviceRuntime& runtime) const {
  if (!accelerator()) return execute(running, runtime);
  try {
    KernelLaunch launch = accelerated();
    launch.context_error = &running.sticky_error;
    std::optional<Failure> fault = accelerator()->run(launch);
    count_launch(kernel->name);
    return fault;
  } catch (const Declined& declined) {
    count_launch(kernel->name, declined);
  }
  return execute(running, runtime);
}

std::optional<Failure> Launch::execute(Context& running, DeviceRuntime& runtime) const {
  Choice choice = choose();
  KernelLaunch launch = launch_;
  Known known = known_words(choice.code.facts.uses, launch.parameters.data(), launch.grid);
  const Code* special = known.empty() ? nullptr : choice.versions.special.find(known);
  const Code& code = special && fits(*special) ? *special : choice.code;
  launch.code = code.loaded.get(), launch.shared_size = choice.code.facts.shared_size;
  launch.context_error = &running.sticky_error, launch.runtime = &runtime;
  launch.open_range = quiet_ ? Range{0, UINT64_MAX} : open_range();
  launch.permit = [this](uint64_t address, bool writes) {
    return permit_for(context, address, writes);
  };
  if (MulticastMapping::count)
    launch.find_copies = [this](uint64_t address, bool writes) {
      return find_copies(context, address, writes);
    };
  if (choice.is_first_tier)
    launch.after_part = [&](Clock::duration time) -> const DeviceCode* {
      choice.versions.charge(time);
      const Code* best = choice.versions.optimized();
      return best && best->facts.note == choice.code.facts.note && fits(*best) ? best->loaded.get()
                                                                               : nullptr;
    };
  std::optional<WatchedWork> watched;
  if (are_streams_checked())
    launch.footprint = watched.emplace("kernel " + demangled(kernel->name)).footprint;
  Clock::time_point start = Clock::now();
  std::optional<Failure> fault = active_device().launch(launch)->wait();
  if (!fault && !special && !known.empty())
    own_kernel_->module->charge(*own_kernel_, choice.variant, choice.versions, known,
                                Clock::now() - start);
  return fault;
}

void Launch::run(Context& running) const {
  Descendants descendants(*this);
  run_grid(running, descendants);
  descendants.finish(running);
}

// As on a GPU, the launch has succeeded, and a fault shows in the calls that follow.
void Launch::run_grid(Context& running, Descendants& descendants) const {
  Clock::time_point start = is_profiling() ? Clock::now() : Clock::time_point();
  std::optional<Failure> fault;
  try {
    GridRuntime runtime(*this, descendants);
    fault = execute_anywhere(running, runtime);
    runtime.hand_over();
  } catch (const Failure& failure) {
    fault = failure;
  } catch (const std::bad_alloc&) {
    fault = Failure{CUDA_ERROR_OUT_OF_MEMORY, "there is no memory to run it with"};
  }
  if (is_profiling())
    JournalEntry("launch", start)
        .add("name", kernel->name)
        .add("grid", dim3_text(shape.grid))
        .add("block", dim3_text(shape.block))
        .add("workers", active_device().workers())
        .write();
  if (fault) fail(running, *fault);
}

void Launch::fail(Context& running, const Failure& fault) const {
  std::string name = demangled(kernel->name);
  if (name != kernel->name) name += " (" + kernel->name + ")";
  running.fail({fault.code, "kernel " + name + " stopped: " + fault.message}, quiet_);
}

STREAM_ENTRY(cuLaunchKernelEx, 11060, const LaunchConfig* config, Kernel* kernel, void** values,
             void** extra) {
  last_refusal = nullptr;
  return in_stream(config ? config->stream : nullptr, [&](Stream& it) {
    std::shared_ptr<Launch> launch;
    try {
      launch = std::make_shared<Launch>(it.context, kernel, out(config).shape(), values, extra);
    } catch (Failure& failure) {
      if (std::exchange(failure.is_refusal, false)) note_refusal(failure, &it);
      throw;
    }
    if (it.home.green)
      check_cooperation(launch->shape, kernel_on(kernel, it.context.device), it.home);
    // These may come before the kernel's end, and need not.
    std::vector<Event*> events;
    for (int id : {kProgrammaticEvent, kCompletionEvent})
      if (auto* value = launch->shape.find(id))
        memcpy(&events.emplace_back(), value, sizeof(Event*));
    for (Event* event : events)
      require((handles<Event>().get(event).flags & ~Event::kBlockingSync) == Event::kNoTiming,
              "a launch's event must be made without timing");
    submit(it, launch, are_launches_blocking() ? Dispatch::kSynchronous : Dispatch::kAsynchronous);
    for (Event* event : events) record_event(event, it);
  });
}

STREAM_ENTRY(cuLaunchKernel, 4000, Kernel* kernel, unsigned grid_x, unsigned grid_y,
             unsigned grid_z, unsigned x, unsigned y, unsigned z, unsigned shared_size,
             Stream* stream, void** values, void** extra) {
  LaunchConfig config = {{grid_x, grid_y, grid_z}, {x, y, z}, shared_size, stream, nullptr, 0};
  return cuLaunchKernelEx(&config, kernel, values, extra);
}

STREAM_ENTRY(cuLaunchCooperativeKernel, 9000, Kernel* kernel, unsigned grid_x, unsigned grid_y,
             unsigned grid_z, unsigned x, unsigned y, unsigned z, unsigned shared_size,
             Stream* stream, void** values) {
  LaunchConfig::Attribute cooperative = {kCooperative, {1}};
  LaunchConfig config = {{grid_x, grid_y, grid_z}, {x, y, z}, shared_size, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, kernel, values, nullptr);
}

// For the Python API: this thread's next launch may use an array of the host's.
EXPORT Result cubinkit_lend(const char* start, size_t size) {
  return guarded([&] {
    if (wanted_checks() && !memory().find(start))
      per_thread<LentArrays>().push_back({uintptr_t(start), size});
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
