// Launches, and what limits them.
#pragma once
#include "../loader/module.h"
#include "references.h"
#include "streams.h"

namespace cubinkit {

enum LaunchAttributeId {
  kCooperative = 2,
  kClusterDimension = 4,
  kProgrammaticEvent = 7,
  kPreferredCluster = 11,
  kCompletionEvent,
  kDeviceUpdatable,
  kPreferredCarveout,
  kNvlinkScheduling = 16,
};
inline void require_launch_attribute(int id) {
  require((id >= 0 && id <= kPreferredCarveout) || id == kNvlinkScheduling,
          "the launch attribute is unknown");
}

struct Shape {
  Dim3 grid, block;
  unsigned shared_size;
  Attributes attributes;

  const uint32_t* find(int id) const {
    auto found = attributes.find(id);
    return found == attributes.end() ? nullptr : found->second.data();
  }
  bool is_cooperative() const { return find(kCooperative) && *find(kCooperative); }
};

// CUlaunchConfig.
struct LaunchConfig {
  Dim3 grid, block;
  unsigned shared_size;
  Stream* stream;
  struct Attribute {
    int id;
    alignas(8) AttributeValue value;
  }* attributes;
  unsigned attribute_count;

  Shape shape() const;
};

// The kernel of a handle, as it is on a device.
Kernel& kernel_on(Kernel* handle, int device = current_device());
size_t max_threads(const Kernel& kernel);
int resident_blocks(const Kernel& kernel, size_t threads, size_t dynamic_shared);
// Throws unless the kernel can be launched so. Returns the shape of its clusters, if it has any.
std::optional<Dim3> check_launch(const Shape& shape, const Kernel& kernel);
uint64_t resident_in_device(const Shape& shape, const Kernel& kernel);
// The shape of a launch's clusters, if it has asked for any.
std::optional<Dim3> cluster_of(const Shape& shape, const Kernel& kernel);

class Descendants;

// Making one translates the kernel, so that a refusal comes from the call that asked for it.
struct Launch : Task {
  Launch(Context& context, Kernel* handle, Shape shape, void** given, void** extra,
         const Launch* ancestor = nullptr);
  // With all the work that the kernel launches.
  void run(Context& context) const override;
  // The grid alone. What it launches is added to `descendants`.
  void run_grid(Context& running, Descendants& descendants) const;
  // Records a fault of this kernel, or of work that it has launched.
  void fail(Context& running, const Failure& fault) const;
  Module& module() const { return *own_kernel_->module; }
  KernelServices& services() const { return *launch_.services; }
  bool is_quiet() const { return quiet_; }
  bool is_cooperative() const { return launch_.is_cooperative; }

  Context& context;
  Kernel* kernel;
  Shape shape;
  std::vector<void*> values;

 private:
  struct Choice {
    Variant variant;
    Versions& versions;
    const Code& code;
    bool is_first_tier;
  };
  // The code whose assumptions hold just now. It may have to be translated.
  Choice choose() const;
  bool fits(const Code& code) const;
  bool holds(const Assumption& assumption) const;
  // As the accelerator is to run it. Throws `Declined`.
  KernelLaunch accelerated() const;
  bool is_accelerated() const;
  std::optional<Failure> execute_anywhere(Context& running, DeviceRuntime& runtime) const;
  std::optional<Failure> execute(Context& running, DeviceRuntime& runtime) const;

  std::shared_ptr<Module> library_;
  Kernel* own_kernel_;  // as it is on the context's device
  Variant variant_;
  Versions* versions_ = nullptr;  // null if the accelerator is expected to run it
  std::vector<char> parameters_;
  Bindings bindings_;
  std::vector<Range> lent_arrays_;
  KernelLaunch launch_ = {};  // without what is settled only when it runs
  const bool quiet_;
};

}  // namespace cubinkit
