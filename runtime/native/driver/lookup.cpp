// Finding entry points by name, and the texts of errors.
#include <cstring>

#include "../loader/accelerator.h"
#include "../machine.h"
#include "api.h"
#include "handles.h"
#include "refusals.h"
#include "verbose.h"

namespace cubinkit {
namespace {

constexpr uint64_t kPerThreadStreams = 2;
enum LookupStatus { kFound, kUnknown, kNewer };

// For each name, and whether it is the per-thread twin: its functions by the version that brought
// them.
struct Directory : std::map<std::pair<std::string, bool>, std::map<int, void*>> {};

// The Python API has contexts of its own, and they survive a fork.
std::atomic<bool> serves_python;

struct LogListener {
  void (*function)(void* data, int level, const char* message, size_t length);
  void* data;
};

void* find_function(const std::string& name, int version, bool per_thread) {
  auto versions = immortal<Directory>().find({name, per_thread});
  if (versions == immortal<Directory>().end()) return nullptr;
  auto newer = versions->second.upper_bound(version);
  return newer == versions->second.begin() ? nullptr : std::prev(newer)->second;
}

Result describe(Result code, const char** text, bool as_name) {
  return guarded_anywhere([&] {
    out(text) = as_name ? name_of(code) : description_of(code);
    require(*text, "the error code is unknown");
  });
}

}  // namespace

Registration::Registration(const char* symbol, int version, void* function) {
  std::string name(symbol, strcspn(symbol, "_"));
  immortal<Directory>()[{name, strstr(symbol, "_pt")}][version] = function;
}

void explain(const std::string& message) {
  LastFailure& last = last_failure();
  if (!last.quiet && message != last.message) report(message);
  last.message = message;
  for (auto& each : handles<LogListener>().all())
    each->function(each->data, 0, message.c_str(), message.size());
}

Result conclude(const Failure& failure) {
  static const bool verbose = is_verbose();
  if (!failure.message.empty()) explain(failure.message);
  if (failure.is_refusal) note_refusal(failure, nullptr);
  last_failure().cause = failure.cause;
  if (verbose && CallInProgress::depth == 1) trace_failure(failure);
  return failure.code;
}

void forbid_use_after_fork() {
  static std::once_flag registered;
  std::call_once(registered, pthread_atfork, nullptr, nullptr,
                 [] { is_forked_child = !serves_python; });
}

ENTRY(cuGetProcAddress_v2, 12000, const char* name, void** function, int version, uint64_t flags,
      int* status) {
  return guarded_anywhere([&] {
    require(name && flags <= kPerThreadStreams, "the name is null, or the flags are unknown");
    out(function) = nullptr;
    require(version <= kDriverVersion, "the version is newer than the driver's, which is 13.0");
    *function = find_function(name, version, flags == kPerThreadStreams);
    if (!*function) *function = find_function(name, version, false);
    out_if_given(status, *function                                    ? kFound
                         : find_function(name, kDriverVersion, false) ? kNewer
                                                                      : kUnknown);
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

ENTRY(cuLogsRegisterCallback, 12090, decltype(LogListener::function) function, void* data,
      void** handle) {
  return guarded([&] {
    require(function),
        out_if_given(handle, handles<LogListener>().create(LogListener{function, data}));
  });
}
ENTRY(cuLogsUnregisterCallback, 12090, void* handle) {
  return guarded([&] { handles<LogListener>().destroy(static_cast<LogListener*>(handle)); });
}

// For the Python API, which raises exceptions in place of messages and leaves the environment
// alone.
EXPORT void cubinkit_configure(const char* name, const char* value) { configure(name, value); }
EXPORT void cubinkit_keep_messages() { last_failure() = {"", "", true}, serves_python = true; }
EXPORT Result cubinkit_backends(void (*show)(const char* line)) {
  return guarded([&] {
    for (const std::string& line : backends()) show(printable(line).c_str());
  });
}
EXPORT const char* cubinkit_message() {
  last_failure().quiet = false;
  return last_failure().message.c_str();
}

}  // namespace cubinkit
