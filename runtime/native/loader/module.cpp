#include "module.h"

#include <cstring>
#include <set>

#include "../memory/ledger.h"
#include "../record.h"
#include "digest.h"
#include "translator.h"

namespace cubinkit {
namespace {

constexpr size_t kDefaultSharedLimit = 48 * 1024;

struct LiveKernels {
  std::mutex lock;
  std::set<const void*> handles;
};

}  // namespace

bool is_kernel(const void* handle) {
  auto& live = immortal<LiveKernels>();
  std::lock_guard hold(live.lock);
  return live.handles.contains(handle);
}

Module::~Module() {
  for (auto& [name, section] : sections_) memory().release(section.address, MemoryKind::kModule);
  auto& live = immortal<LiveKernels>();
  std::lock_guard hold(live.lock);
  for (auto& [name, kernel] : kernels_) live.handles.erase(&kernel);
}

void Module::describe() {
  std::lock_guard hold(lock_);
  if (unusable_) throw *unusable_;
  if (described_) return;
  digest_ = digest(*image_);
  Reply reply = Inquiry(image_, digest_, {Topic::kModule, arch_}).ask().reply;
  if (reply.problem) {
    Failure failure = failure_of(*reply.problem, "cannot load a module: ");
    if (reply.problem->lasts) unusable_ = failure;
    throw failure;
  }
  try {
    add_description(decode<Description>(reply.answer));
  } catch (const Failure& failure) {
    unusable_ = {failure.code, "there is no memory for a module's data", true};
    throw *unusable_;
  }
  described_ = true;
  auto& live = immortal<LiveKernels>();
  std::lock_guard hold_live(live.lock);
  for (auto& [name, kernel] : kernels_) live.handles.insert(&kernel);
}

char* Module::address_of(const Place& place) {
  auto& [section, offset] = place;
  char* managed = library_ ? library_->managed_place(section, offset) : nullptr;
  return managed ? managed : sections_.at(section).address + offset;
}

char* Module::managed_place(const std::string& section, size_t offset) {
  describe();
  std::lock_guard hold(lock_);
  if (!sections_.contains(section)) return nullptr;
  char* place = sections_[section].address + offset;
  for (auto& [name, it] : variables_)
    if (it.managed && place >= it.address && place < it.address + it.size) return place;
  return nullptr;
}

Module& Module::on_device(int device) {
  if (owner || device == device_) return *this;
  if (library_) return library_->on_device(device);
  std::lock_guard hold(lock_);
  auto& copy = copies_[device];
  if (!copy) copy = std::make_unique<Module>(*this, device);
  return *copy;
}

// Several kernels may bring the same section. Only the first counts.
void Module::add_data(ModuleData& data) {
  std::map<std::string, Section*> added;
  for (auto& [name, size, content] : data.sections) {
    if (sections_.contains(name)) continue;
    Allocation wanted = {size + kPadding, MemoryKind::kModule, device_};
    wanted.padding = kPadding;
    added[name] = &(sections_[name] = {memory().allocate(wanted), size, std::move(content)});
  }
  auto relocate = [&](const Place& place, uint64_t value) {
    if (added.contains(place.section))
      added[place.section]->relocations.push_back({place.offset, value});
  };
  for (auto& [place, target] : data.pointers) relocate(place, uintptr_t(address_of(target)));
  for (auto& [place, address] : data.imports) relocate(place, address);
  for (auto [name, section] : added) section->write();
}

void Module::add_description(Description description) {
  add_data(description.data);
  references = std::move(description.references);
  for (auto& [name, place, size, managed] : description.variables) {
    Variable& added = variables_[name] = {address_of(place), size, managed};
    if (managed && size && !library_)
      memory().change(added.address, [&](Allocation& section) {
        section.managed_parts.emplace_back(added.address, added.size);
      });
  }
  for (KernelInfo& info : description.kernels) {
    Kernel& kernel = kernels_[info.name];
    static_cast<KernelInfo&>(kernel) = std::move(info);
    kernel.module = this;
    kernel.is_cluster_fixed = kernel.required_cluster[0];
    kernel.max_dynamic_shared_size =
        kDefaultSharedLimit - std::min(kernel.shared_size, kDefaultSharedLimit);
  }
}

void Module::Section::write() const {
  Device& device = active_device();
  device.copy(address, content.data(), std::min(size, content.size()));
  for (auto [offset, value] : relocations)
    device.copy(address + offset, reinterpret_cast<char*>(&value), sizeof value);
}

void Module::reset_data(int device) {
  Module& it = on_device(device);
  std::lock_guard hold(it.lock_);
  for (auto& [name, section] : it.sections_)
    active_device().fill(section.address, 0, 1, section.size), section.write();
}

std::map<std::string, Kernel>& Module::kernels() {
  describe();
  return kernels_;
}

Kernel& Module::kernel(const char* name) {
  require(name);
  auto found = kernels().find(name);
  if (found == kernels_.end())
    reject(std::string("the module has no kernel named ") + name, CUDA_ERROR_NOT_FOUND);
  return found->second;
}

const Variable& Module::variable(const char* name) {
  require(name);
  describe();
  auto found = variables_.find(name);
  if (found == variables_.end())
    reject(std::string("the module has no variable named ") + name, CUDA_ERROR_NOT_FOUND);
  return found->second;
}

}  // namespace cubinkit
