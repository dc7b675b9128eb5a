#include "base.h"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>

namespace cubinkit {
namespace {

struct Overrides {
  std::mutex lock;
  std::map<std::string, std::string> values;
};

}  // namespace

std::string printable(const std::string& text) {
  std::string line;
  for (unsigned char c : text) {
    if (c >= ' ' && c < 0x7f) line += c;
    else line += "\\x" + hex(0x100 | c).substr(3);
  }
  return line;
}

void report(const std::string& message) {
  fprintf(stderr, "cubinkit: %s\n", printable(message).c_str());
}

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  return text ? text.get() : name;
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

double seconds_setting(const std::string& name) {
  std::istringstream text(setting(name));
  text.imbue(std::locale::classic());
  double seconds = 0;
  return text >> seconds && seconds > 0 ? seconds : 0;
}

bool is_set(const std::string& name) {
  std::string value = setting(name);
  return !value.empty() && value != "0";
}

uint64_t unique_id() {
  static std::atomic<uint64_t> last = 2;
  return ++last;
}

std::string dim3_text(Dim3 dim) {
  auto [x, y, z] = dim;
  return "(" + std::to_string(x) + ", " + std::to_string(y) + ", " + std::to_string(z) + ")";
}

std::string hex(uint64_t number) {
  char text[19];
  snprintf(text, sizeof text, "0x%llx", static_cast<unsigned long long>(number));
  return text;
}

}  // namespace cubinkit
