// One of OpenCL's devices: what it offers, and how programs are built and run on it.
#pragma once
#include <mutex>

#include "api.h"

namespace cubinkit::opencl {

using Extents = std::array<size_t, 3>;

// With no `value`, it is local memory of that size.
struct Argument {
  const void* value;
  size_t size;
};

class Chip;

struct Kernel {
  Kernel(Chip& chip, Handle program, const std::string& entry);
  size_t max_threads() const;
  size_t own_local_size() const;
  size_t sub_group_size(Extents group) const;
  // Throws `Declined` if it has not started. Else it returns OpenCL's error, or zero.
  Status run(const std::vector<Argument>& arguments, Extents groups, Extents group) const;

 private:
  Chip& chip_;
  Owned handle_;
  mutable std::mutex lock_;  // for the arguments
};

class Chip {
 public:
  Chip(Handle platform, Handle device);

  bool has(const std::string& extension) const;
  template <class T>
  T fact(Query query) const {
    return ask<T>(cl().GetDeviceInfo, device, query);
  }

  Owned build(const OpenClSource& source, uint32_t sub_group_size);
  // Null if the driver does not take it.
  Owned restore(const std::string& binary, const OpenClSource& source, uint32_t sub_group_size);
  std::string binary_of(Handle program);

  const Handle platform, device;
  const std::string name;
  // All that tells one device or driver from another, for the cache's keys.
  const std::string identity;

 private:
  friend Kernel;
  Handle context();
  Status compile(Handle program, const OpenClSource& source, uint32_t sub_group_size);
  // Each launch has a queue to itself, so that streams do not wait for each other.
  std::shared_ptr<void> borrow_queue();

  const std::string extensions_;
  std::mutex lock_;
  Handle context_ = nullptr;
  std::vector<Handle> idle_queues_;
};

// Those of all platforms. They live as long as the process.
const std::vector<Chip*>& all_chips();

}  // namespace cubinkit::opencl
