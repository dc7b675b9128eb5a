// What a check looks at, and how it says what it has found.
#pragma once
#include <optional>

#include "../../../findings.h"
#include "../../../footprint.h"
#include "../grid.h"

namespace cubinkit {

struct CheckedLaunch {
  std::string kernel;
  const CheckPlan& plan;
  Dim3 block;
  bool recursive;
  std::vector<Range> parameters_and_arrays;  // the Python API lends a kernel the host's arrays
  std::shared_ptr<Footprint> footprint;
  uint32_t threads() const { return block[0] * block[1] * block[2]; }
};

// What `check_access` is told. `note_access` is told no alignment.
struct SiteAccess {
  uint32_t site;
  Space space;
  Use use;
  uint32_t size, alignment;

  uint64_t address(const Row& row, int lane) const {
    return space <= Space::kParam ? int64_t(int32_t(row.words[lane])) : row.longs[lane];
  }
};

// The block that is running in one place.
struct Subject {
  const CheckedLaunch& launch;
  const LaunchInfo& info;
  const uintptr_t shared;

  const Site& site(uint32_t number) const { return launch.plan.sites[number]; }
  uint64_t shared_end() const { return launch.plan.shared_end + info.dynamic_shared_size; }
  bool is_in_cluster(uint64_t address) const { return address >> 32 == shared >> 32; }
  uint32_t cluster_size() const {
    return info.cluster_dim[0] * info.cluster_dim[1] * info.cluster_dim[2];
  }
  std::string thread_text(uint32_t thread) const;
  std::string block_text() const;
};

std::string use_text(Use use);
inline std::string text_of(const Site& it) {
  return it.instruction + (it.source.empty() ? "" : ", " + it.source);
}
// A compiler makes many instructions of one line.
inline const std::string& identity_of(const Site& it) {
  return it.source.empty() ? it.instruction : it.source;
}

}  // namespace cubinkit
