#include "subject.h"

#include <mutex>
#include <set>

#include "../journal.h"

namespace cubinkit {
namespace {

struct Findings {
  std::mutex lock;
  std::set<std::string> seen;
};

}  // namespace

std::string Subject::thread_text(uint32_t thread) const {
  auto [x, y, z] = launch.block;
  return "thread " + dim3_text({thread % x, thread / x % y, thread / x / y});
}

std::string Subject::block_text() const {
  const uint32_t* id = info.block_id;
  return "kernel " + launch.kernel + ", block " + dim3_text({id[0], id[1], id[2]});
}

std::string bytes_text(uint64_t count) {
  return std::to_string(count) + (count == 1 ? " byte" : " bytes");
}

std::string use_text(Use use) {
  return use == Use::kRead || use == Use::kStrongRead ? "read" : "write";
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
