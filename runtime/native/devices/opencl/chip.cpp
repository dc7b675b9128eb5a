#include "chip.h"

#include <sstream>

namespace cubinkit::opencl {
namespace {

std::string text_of(Handle device, Query query) {
  return ask_text(cl().GetDeviceInfo, device, query);
}

// A loader with no platform, and a platform with no device, give an error.
template <class F, class... Args>
std::vector<Handle> list_handles(F function, Args... args) {
  uint32_t count = 0;
  if (function(args..., 0, nullptr, &count) || !count) return {};
  std::vector<Handle> handles(count);
  check(function(args..., count, handles.data(), nullptr), "listing the devices");
  return handles;
}

std::string first_error(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; getline(lines, line);)
    if (line.find("rror") != line.npos) return ": " + line;
  return "";
}

}  // namespace

const std::vector<Chip*>& all_chips() {
  static const auto* const chips = [] {
    std::vector<Chip*> found;
    for (Handle platform : list_handles(cl().GetPlatformIDs))
      for (Handle device : list_handles(cl().GetDeviceIDs, platform, kAllDeviceTypes))
        found.push_back(new Chip(platform, device));
    outlast_exit_handlers();
    return new std::vector(found);
  }();
  return *chips;
}

Chip::Chip(Handle platform, Handle device)
    : platform(platform),
      device(device),
      name(text_of(device, kDeviceName) + ", " +
           ask_text(cl().GetPlatformInfo, platform, kPlatformName)),
      identity(name + "\n" + text_of(device, kDeviceVersion) + "\n" +
               text_of(device, kDriverVersion) + "\n" + text_of(device, kExtensions) + "\n"),
      extensions_(" " + text_of(device, kExtensions) + " ") {}

bool Chip::has(const std::string& extension) const {
  return extensions_.find(" " + extension + " ") != extensions_.npos;
}

Handle Chip::context() {
  std::lock_guard hold(lock_);
  const intptr_t properties[] = {kContextPlatform, intptr_t(platform), 0};
  Status status = 0;
  if (!context_) context_ = cl().CreateContext(properties, 1, &device, nullptr, nullptr, &status);
  check(status, "clCreateContext");
  return context_;
}

std::shared_ptr<void> Chip::borrow_queue() {
  Handle owner = context();
  std::lock_guard hold(lock_);
  if (idle_queues_.empty()) {
    Status status;
    Handle made = cl().CreateCommandQueueWithProperties(owner, device, nullptr, &status);
    check(status, "clCreateCommandQueueWithProperties");
    idle_queues_.push_back(made);
  }
  Handle queue = idle_queues_.back();
  idle_queues_.pop_back();
  auto give_back = [this](Handle it) {
    std::lock_guard hold(lock_);
    idle_queues_.push_back(it);
  };
  return {queue, give_back};
}

// Some compilers count their warnings on the program's stderr.
Status Chip::compile(Handle program, const OpenClSource& source, uint32_t sub_group_size) {
  std::string options = source.options + " -w -DSUB_GROUP_SIZE=" + std::to_string(sub_group_size);
  Status status = cl().BuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  outlast_exit_handlers();
  return status;
}

Owned Chip::build(const OpenClSource& source, uint32_t sub_group_size) {
  const char* text = source.text.c_str();
  Status status;
  Owned program(cl().CreateProgramWithSource(context(), 1, &text, nullptr, &status),
                {cl().ReleaseProgram});
  check(status, "clCreateProgramWithSource");
  if (!(status = compile(program.get(), source, sub_group_size))) return program;
  throw Declined{"the device's compiler has failed with OpenCL's error " + std::to_string(status) +
                 first_error(ask_text(cl().GetProgramBuildInfo, program.get(), device, kBuildLog))};
}

Owned Chip::restore(const std::string& binary, const OpenClSource& source,
                    uint32_t sub_group_size) {
  const char* bytes = binary.data();
  size_t size = binary.size();
  Owned program(
      cl().CreateProgramWithBinary(context(), 1, &device, &size, &bytes, nullptr, nullptr),
      {cl().ReleaseProgram});
  if (program && compile(program.get(), source, sub_group_size)) program.reset();
  return program;
}

std::string Chip::binary_of(Handle program) {
  std::string binary(ask<size_t>(cl().GetProgramInfo, program, kBinarySizes), '\0');
  char* place = binary.data();
  check(cl().GetProgramInfo(program, kBinaries, sizeof place, &place, nullptr), "a query");
  return binary;
}

Kernel::Kernel(Chip& chip, Handle program, const std::string& entry) : chip_(chip) {
  Status status;
  handle_ = {cl().CreateKernel(program, entry.c_str(), &status), {cl().ReleaseKernel}};
  check(status, "clCreateKernel");
}

size_t Kernel::max_threads() const {
  return ask<size_t>(cl().GetKernelWorkGroupInfo, handle_.get(), chip_.device,
                     kKernelWorkGroupSize);
}

size_t Kernel::own_local_size() const {
  return ask<uint64_t>(cl().GetKernelWorkGroupInfo, handle_.get(), chip_.device,
                       kKernelLocalMemorySize);
}

size_t Kernel::sub_group_size(Extents group) const {
  return ask<size_t>(cl().GetKernelSubGroupInfo, handle_.get(), chip_.device, kMaxSubGroupSize,
                     sizeof group, group.data());
}

Status Kernel::run(const std::vector<Argument>& arguments, Extents groups, Extents group) const {
  std::shared_ptr<void> queue = chip_.borrow_queue();
  Extents whole = {groups[0] * group[0], groups[1] * group[1], groups[2] * group[2]};
  Handle event;
  {
    std::lock_guard hold(lock_);
    for (uint32_t index = 0; auto [value, size] : arguments)
      check(cl().SetKernelArg(handle_.get(), index++, size, value), "clSetKernelArg");
    check(cl().EnqueueNDRangeKernel(queue.get(), handle_.get(), whole.size(), nullptr, whole.data(),
                                    group.data(), 0, nullptr, &event),
          "clEnqueueNDRangeKernel");
  }
  Status status = cl().WaitForEvents(1, &event);
  cl().ReleaseEvent(event);
  return status;
}

}  // namespace cubinkit::opencl
