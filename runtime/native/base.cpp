#include "base.h"

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

namespace cubinkit {
namespace {

struct Overrides {
  std::mutex lock;
  std::map<std::string, std::string> values;
};

}  // namespace

void report(const std::string& message) {
  std::string line = "cubinkit: ";
  for (unsigned char c : message) {
    if (c >= ' ' && c < 0x7f) line += c;
    else line += "\\x" + hex(0x100 | c).substr(3);
  }
  fprintf(stderr, "%s\n", line.c_str());
}

std::string setting(const std::string& name) {
  auto& overrides = immortal<Overrides>();
  std::lock_guard hold(overrides.lock);
  if (auto found = overrides.values.find(name); found != overrides.values.end())
    return found->second;
  const char* value = getenv(name.c_str());
  return value ? value : "";
}

void configure(const std::string& name, const std::string& value) {
  auto& overrides = immortal<Overrides>();
  std::lock_guard hold(overrides.lock);
  overrides.values[name] = value;
}

bool is_verbose() {
  std::string value = setting("CUBINKIT_VERBOSE");
  return !value.empty() && value != "0";
}

uint64_t unique_id() {
  static std::atomic<uint64_t> last = 2;
  return ++last;
}

std::string hex(uint64_t number) {
  char text[19];
  snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(number));
  return text;
}

}  // namespace cubinkit
