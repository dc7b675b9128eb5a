#include "leaks.h"

#include "../findings.h"

namespace cubinkit {

constexpr size_t kListedLeaks = 20;

std::string kind_text(MemoryKind kind) {
  static const char* const kNames[] = {"device allocation",      "managed allocation",
                                       "pinned allocation",      "data of a module",
                                       "allocation of a graph",  "allocation by a kernel",
                                       "registered host memory", "mapping",
                                       "imported allocation"};
  return kNames[int(kind)];
}

[[gnu::destructor]] static void report_leaks_at_exit() { report_leaks(nullptr); }

void report_leaks(const void* owner) {
  if (!(wanted_checks() & kMemoryCheck) || !setting("CUBINKIT_IGNORE_LEAKS").empty()) return;
  std::map<std::pair<size_t, MemoryKind>, std::vector<const char*>, std::greater<>> alike;
  size_t total = 0, count = 0;
  for (const Allocation& it : memory().leaks(owner))
    alike[{it.size, it.kind}].push_back(it.start), total += it.size, count++;
  if (!count) return;
  std::vector<std::string> lines = {"leak of " + bytes_text(total) + " in " +
                                    std::to_string(count) +
                                    (count == 1 ? " allocation" : " allocations")};
  for (auto& [key, starts] : alike) {
    if (lines.size() > kListedLeaks) {
      lines.push_back("and smaller ones");
      break;
    }
    lines.push_back(kind_text(key.second) + " of " + bytes_text(key.first) + " at " +
                    hex(uintptr_t(starts[0])));
    if (starts.size() > 1)
      lines.back() += ", and " + std::to_string(starts.size() - 1) + " like it";
  }
  report_finding(lines);
}

}  // namespace cubinkit
