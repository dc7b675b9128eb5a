#include "findings.h"

#include <mutex>
#include <set>

#include "journal.h"

namespace cubinkit {
namespace {

struct Findings {
  std::mutex lock;
  std::set<std::string> seen;
};

}  // namespace

std::string bytes_text(uint64_t count) {
  return std::to_string(count) + (count == 1 ? " byte" : " bytes");
}

bool is_new_finding(const std::string& identity) {
  auto& findings = immortal<Findings>();
  std::lock_guard hold(findings.lock);
  return findings.seen.insert(identity).second;
}

void report_finding(const std::vector<std::string>& lines) {
  std::lock_guard hold(immortal<Findings>().lock);
  for (const std::string& line : lines) report((&line == &lines[0] ? "" : "  ") + line);
  if (!JournalEntry("finding").write()) note_lost_finding();
}

}  // namespace cubinkit
