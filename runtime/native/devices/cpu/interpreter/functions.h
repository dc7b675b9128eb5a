// A kernel's code and that of the functions that its far calls have reached so far.
#pragma once
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "program.h"

namespace cubinkit::interpreter {

// The kernel is function 0, which is empty if it has native code. The places that it gives have no
// depth.
class Functions {
 public:
  using Loader = std::function<const Program&(uint32_t address)>;
  Functions(const Program& kernel, Loader load) : load_(std::move(load)) { add(kernel); }

  const Program& at(Place place);
  // This loads the function if it is the first to call it. It may throw a `Failure`.
  Place entry(uint32_t address);
  std::optional<Place> return_site(uint32_t address);

 private:
  using Places = std::unordered_map<uint32_t, Place>;
  std::optional<Place> find(const Places& places, uint32_t address);
  Place add(const Program& program);

  Loader load_;
  std::mutex loading_;
  std::shared_mutex lock_;
  std::vector<const Program*> programs_;
  Places entries_, return_sites_;
};

// What `sweep` needs for a launch. It is the `context` of the grid's code.
class Run {
 public:
  Run(Functions& functions, const char* params, Entry native_kernel);

  // Points the warp to the code and the rows of the function that `place` is in.
  void enter(Warp& warp, Place place) const;

  Functions& functions;
  const Entry native_kernel;  // or null

 private:
  const Words* rows_of(const Program& callee) const;

  const char* params_;
  const Program& kernel_;
  const std::vector<Words> parameters_;
  mutable std::mutex lock_;
  mutable std::map<const Program*, std::vector<Words>> parameters_of_callees_;
};

// The cells that a kernel with native code keeps after each lane's stack take so many bytes.
constexpr size_t kCellsOnStack = (kFarPointCell + 1) * sizeof(uint32_t);

// An `Entry`, for `Mode::kScheduled`. The warps that are in native code run after the others.
uint32_t sweep(const LaunchInfo*, const void* params, char* shared, char* locals, WarpState*,
               char* frames);

}  // namespace cubinkit::interpreter
