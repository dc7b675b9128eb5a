// What `cubin-run --check` looks for, and how it says what it has found.
#pragma once
#include <vector>

#include "base.h"
#include "contract.h"

namespace cubinkit {

// A set of `kMemoryCheck` and `kRaceCheck`.
inline unsigned wanted_checks() {
  static const unsigned checks = atoi(setting("CUBINKIT_CHECKS").c_str());
  return checks;
}

std::string bytes_text(uint64_t count);
// False if this process has asked about the same finding before.
bool is_new_finding(const std::string& identity);
// Prints a headline and its details, and tells `cubin-run`.
void report_finding(const std::vector<std::string>& lines);

}  // namespace cubinkit
