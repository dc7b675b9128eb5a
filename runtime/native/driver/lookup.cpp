// Finding entry points by name, and the texts of errors.
#include <cstring>

#include "api.h"

namespace cubinkit {
namespace {

// For each name, its functions by the version that brought them.
struct Directory : std::map<std::string, std::map<int, void*>> {};

void* find_function(const std::string& name, int version) {
  auto versions = immortal<Directory>().find(name);
  if (versions == immortal<Directory>().end()) return nullptr;
  auto newer = versions->second.upper_bound(version);
  return newer == versions->second.begin() ? nullptr : std::prev(newer)->second;
}

Result describe(Result code, const char** text, bool as_name) {
  return guarded([&] {
    out(text) = nullptr;
#define X(value, name, description) \
  if (code == value) *text = as_name ? "CUDA_" #name : description;
    CUBINKIT_RESULTS(X)
#undef X
    require(*text);
  });
}

}  // namespace

Registration::Registration(const char* symbol, int version, void* function) {
  immortal<Directory>()[std::string(symbol, strcspn(symbol, "_"))][version] = function;
}

void explain(const std::string& message) {
  if (!last_failure.quiet && message != last_failure.message) report(message);
  last_failure.message = message;
}

ENTRY(cuGetProcAddress_v2, 12000, const char* name, void** function, int version, uint64_t,
      int* status) {
  return guarded([&] {
    require(name);
    out(function) = find_function(name, version);
    out_if_given(status, *function ? 0 : 1);
  });
}

ENTRY(cuGetProcAddress, 11030, const char* name, void** function, int version, uint64_t flags) {
  Result result = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return result || *function ? result : CUDA_ERROR_NOT_FOUND;
}

ENTRY(cuGetErrorName, 6000, Result code, const char** text) { return describe(code, text, true); }
ENTRY(cuGetErrorString, 6000, Result code, const char** text) {
  return describe(code, text, false);
}

// For the Python API, which raises exceptions in place of messages and leaves the environment
// alone.
EXPORT void cubinkit_configure(const char* name, const char* value) { configure(name, value); }
EXPORT void cubinkit_keep_messages() { last_failure = {"", true}; }
EXPORT const char* cubinkit_message() {
  last_failure.quiet = false;
  return last_failure.message.c_str();
}

}  // namespace cubinkit
