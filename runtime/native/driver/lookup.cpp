// Finding entry points by name, and the texts of errors.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "api.h"

namespace cubinkit {
namespace {

constexpr size_t kMaxStubs = 768;

struct Directory {
  std::map<std::string, std::map<int, void*>> functions;
  std::mutex lock;
  std::vector<std::string> missing;
  std::array<bool, kMaxStubs> reported = {};
};

[[gnu::noinline]] Result not_supported(size_t index) {
  auto& directory = immortal<Directory>();
  std::lock_guard hold(directory.lock);
  if (!std::exchange(directory.reported[index], true)) report(directory.missing[index] + " is not supported");
  return CUDA_ERROR_NOT_SUPPORTED;
}

template <size_t Index>
Result stub() {
  return not_supported(Index);
}

// A function that fails and says which call it stands for.
template <size_t... Indices>
void* stub_for(const std::string& name, std::index_sequence<Indices...>) {
  static constexpr Result (*stubs[])() = {stub<Indices>...};
  auto& directory = immortal<Directory>();
  std::lock_guard hold(directory.lock);
  size_t index = std::find(directory.missing.begin(), directory.missing.end(), name) - directory.missing.begin();
  if (index == kMaxStubs) return nullptr;
  if (index == directory.missing.size()) directory.missing.push_back(name);
  return reinterpret_cast<void*>(stubs[index]);
}

void* find_function(const std::string& name, int version) {
  auto& functions = immortal<Directory>().functions;
  if (auto versions = functions.find(name); versions != functions.end())
    if (auto newer = versions->second.upper_bound(version); newer != versions->second.begin()) return std::prev(newer)->second;
  return name.starts_with("cu") ? stub_for(name, std::make_index_sequence<kMaxStubs>()) : nullptr;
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
  immortal<Directory>().functions[std::string(symbol, strcspn(symbol, "_"))][version] = function;
}

void explain(const std::string& message) {
  if (!last_failure.quiet && message != last_failure.message) report(message);
  last_failure.message = message;
}

ENTRY(cuGetProcAddress_v2, 12000, const char* name, void** function, int version, uint64_t, int* status) {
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
ENTRY(cuGetErrorString, 6000, Result code, const char** text) { return describe(code, text, false); }

// For the Python API, which raises exceptions in place of messages and leaves the environment alone.
EXPORT void cubinkit_configure(const char* name, const char* value) { configure(name, value); }
EXPORT void cubinkit_keep_messages() { last_failure = {"", true}; }
EXPORT const char* cubinkit_message() {
  last_failure.quiet = false;
  return last_failure.message.c_str();
}

}  // namespace cubinkit
