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

// The kernel is function 0. The places that it gives have no depth.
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
  Run(Functions& functions, const char* params);

  // Points the warp to the code and the rows of the function that `place` is in.
  void enter(Warp& warp, Place place) const;

  Functions& functions;

 private:
  const Words* rows_of(const Program& callee) const;

  const char* params_;
  const Program& kernel_;
  const std::vector<Words> parameters_;
  mutable std::mutex lock_;
  mutable std::map<const Program*, std::vector<Words>> parameters_of_callees_;
};

// An `Entry`, for `Mode::kScheduled`.
uint32_t sweep(const LaunchInfo*, const void* params, char* shared, char* locals, WarpState*,
               char* frames);

}  // namespace cubinkit::interpreter
