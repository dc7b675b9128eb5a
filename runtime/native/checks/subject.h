// What a check looks at, and how it says what it has found.
#pragma once
#include <optional>

#include "../engine/grid.h"
#include "plan.h"

namespace cubinkit {

struct CheckedLaunch {
  std::string kernel;
  const CheckPlan& plan;
  Dim3 block;
  bool recursive;
  std::vector<Range> parameters_and_arrays;  // the Python API lends a kernel the host's arrays
  uint32_t threads() const { return block[0] * block[1] * block[2]; }
};

// The settings of `check_access`. Those of `note_access` lack the last.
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

std::string bytes_text(uint64_t count);
std::string use_text(Use use);

// False if this process has asked about the same finding before.
bool is_new_finding(const std::string& identity);
// Prints a headline and its details, and tells `cubin-run`.
void report_finding(const std::vector<std::string>& lines);

}  // namespace cubinkit
