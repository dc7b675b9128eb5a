#include "module.h"

#include <cstring>
#include <set>

#include "../engine/imports.h"
#include "../memory/ledger.h"
#include "digest.h"
#include "record.h"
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
  std::string record = question("module").ask().record;
  RecordReader in(record);
  if (auto code = Result(in.number())) {
    Failure failure = {code, "cannot load a module: " + in.text(), in.number() != 0};
    if (bool lasts = in.number(); lasts) unusable_ = failure;
    throw failure;
  }
  try {
    read_description(in);
  } catch (const Failure& failure) {
    unusable_ = {failure.code, "there is no memory for a module's data", true};
    throw *unusable_;
  }
  described_ = true;
  auto& live = immortal<LiveKernels>();
  std::lock_guard hold_live(live.lock);
  for (auto& [name, kernel] : kernels_) live.handles.insert(&kernel);
}

// The translator has checked every name and range that it gives.
char* Module::read_place(RecordReader& in) {
  std::string section = in.text();
  size_t offset = in.number();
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
void Module::read_data(RecordReader& in) {
  std::map<std::string, Section*> added;
  in.each([&] {
    std::string name = in.text();
    Section section = {nullptr, in.number(), in.text()};
    if (sections_.contains(name)) return;
    Allocation wanted = {section.size + kPadding, MemoryKind::kModule, device_};
    wanted.padding = kPadding;
    section.address = memory().allocate(wanted);
    added[name] = &(sections_[name] = std::move(section));
  });
  auto relocate = [&](auto read_value) {
    in.each([&] {
      auto section = added.find(in.text());
      Relocation relocation = {in.number(), read_value()};
      if (section != added.end()) section->second->relocations.push_back(relocation);
    });
  };
  relocate([&] { return reinterpret_cast<uint64_t>(read_place(in)); });
  relocate([&] { return host_function_address(in.text()); });
  for (auto [name, section] : added) section->write();
}

void Module::read_description(RecordReader& in) {
  read_data(in);
  in.each([&] {
    std::string name = in.text();
    Variable& added = variables_[name] = {read_place(in), in.number(), in.number() != 0};
    if (added.managed && added.size && !library_)
      memory().change(added.address, [&](Allocation& section) {
        section.managed_parts.emplace_back(added.address, added.size);
      });
  });
  in.each([&] {
    std::string name = in.text();
    Kernel& kernel = kernels_[name];
    kernel.module = this;
    kernel.name = name;
    in.each([&] { kernel.parameters.push_back({in.number(), in.number()}); });
    for (size_t* size :
         {&kernel.parameter_size, &kernel.shared_size, &kernel.local_size, &kernel.constant_size})
      *size = in.number();
    for (uint32_t* figure : {&kernel.registers, &kernel.max_threads, &kernel.sm, &kernel.ptx_sm})
      *figure = in.number();
    for (uint32_t& extent : kernel.required_block) extent = in.number();
    for (uint32_t& extent : kernel.required_cluster) extent = in.number();
    kernel.is_cluster_fixed = kernel.required_cluster[0];
    kernel.needs_cluster = in.number();
    kernel.max_cluster_size = in.number();
    kernel.max_dynamic_shared_size =
        kDefaultSharedLimit - std::min(kernel.shared_size, kDefaultSharedLimit);
  });
}

void Module::Section::write() const {
  content.copy(address, size);
  for (auto [offset, value] : relocations) memcpy(address + offset, &value, sizeof value);
}

void Module::reset_data(int device) {
  Module& it = on_device(device);
  std::lock_guard hold(it.lock_);
  for (auto& [name, section] : it.sections_)
    memset(section.address, 0, section.size), section.write();
}

std::map<std::string, Kernel>& Module::kernels() {
  describe();
  return kernels_;
}

Kernel& Module::kernel(const char* name) {
  require(name);
  auto found = kernels().find(name);
  require(found != kernels_.end(), CUDA_ERROR_NOT_FOUND);
  return found->second;
}

const Variable& Module::variable(const char* name) {
  require(name);
  describe();
  auto found = variables_.find(name);
  require(found != variables_.end(), CUDA_ERROR_NOT_FOUND);
  return found->second;
}

}  // namespace cubinkit
