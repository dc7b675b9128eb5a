// What the translator says of a kernel that it has put checks into.
#pragma once
#include <string>
#include <vector>

#include "../engine/contract.h"
#include "../loader/record.h"

namespace cubinkit {

// `Check` in `translate/passes/checks.py`.
enum Check { kMemoryCheck = 1, kRaceCheck = 2 };
inline unsigned wanted_checks() {
  static const unsigned checks = atoi(setting("CUBINKIT_CHECKS").c_str());
  return checks;
}

// `SPACES` and `ACCESSES` in `ir/ops.py`.
enum class Space { kShared, kLocal, kParam, kGlobal, kConst, kGeneric };
enum class Use { kRead, kWrite, kStrongRead, kStrongWrite, kPoll, kSignal };

struct Site {
  std::string instruction, source;
  bool is_aligned;  // of a barrier: all threads must reach this very one
  std::string text() const { return instruction + (source.empty() ? "" : ", " + source); }
  // A compiler makes many instructions of one line.
  const std::string& identity() const { return source.empty() ? instruction : source; }
};

// `translate/sites.py` writes it.
struct CheckPlan {
  explicit CheckPlan(RecordReader& in)
      : shared_start(in.number()),
        shared_end(in.number()),
        uses_system_memory(in.number()),
        stack_start(in.number()),
        stack_end(in.number()) {
    in.each([&] { sites.push_back({in.text(), in.text(), in.number() != 0}); });
  }
  uint64_t shared_start, shared_end;
  bool uses_system_memory;
  uint64_t stack_start, stack_end;
  std::vector<Site> sites;
};

}  // namespace cubinkit
