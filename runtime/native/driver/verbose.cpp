#include "verbose.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <span>
#include <string_view>

namespace cubinkit {
namespace {

struct Text {
  Result code;
  const char *name, *description;
};
constexpr Text kTexts[] = {
#define X(value, name, description) {CUDA_##name, "CUDA_" #name, description},
    CUBINKIT_RESULTS(X)
#undef X
};

// Questions that a correct program asks, where an error is one of the answers. A name stands for
// every call that starts with it.
constexpr std::pair<std::string_view, Result> kProbes[] = {
    {"cuCtxGet", CUDA_ERROR_NOT_INITIALIZED},
    {"cuCtxGet", CUDA_ERROR_INVALID_CONTEXT},
    {"cuDevicePrimaryCtxGetState", CUDA_ERROR_NOT_INITIALIZED},
    {"cuCtxEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED},
    {"cuGetProcAddress", CUDA_ERROR_INVALID_VALUE},
    {"cuPointerGetAttribute", CUDA_ERROR_INVALID_VALUE},
};

const Text* text_of(Result code) {
  const Text* found = std::ranges::find(kTexts, code, &Text::code);
  return found == std::end(kTexts) ? nullptr : found;
}

// The outermost of our entry points on the stack. Empty for a slot of a private table.
std::string_view entry_point() {
  void* frames[32];
  Dl_info own, caller;
  dladdr(kTexts, &own);
  std::string_view entry;
  for (void* frame : std::span(frames, backtrace(frames, std::size(frames)))) {
    if (!dladdr(frame, &caller) || caller.dli_fbase != own.dli_fbase) continue;
    std::string_view name = caller.dli_sname ? caller.dli_sname : "";
    if (name.starts_with("cu") && !name.starts_with("cubinkit")) entry = name;
  }
  return entry;
}

struct LastTrace : std::string {};

}  // namespace

const char* name_of(Result code) { return text_of(code) ? text_of(code)->name : nullptr; }
const char* description_of(Result code) {
  return text_of(code) ? text_of(code)->description : nullptr;
}

void trace_failure(const Failure& failure) {
  if (failure.code == CUDA_ERROR_NOT_READY) return;
  std::string_view entry = entry_point();
  auto is_probe = [&](auto& it) {
    return entry.starts_with(it.first) && failure.code == it.second;
  };
  if (entry.empty() || !text_of(failure.code) || std::ranges::any_of(kProbes, is_probe)) return;
  std::string line = std::string(entry) + " returns " + name_of(failure.code);
  // A message has been shown already.
  if (failure.message.empty())
    line += ": " + (failure.cause.empty() ? description_of(failure.code) : failure.cause);
  if (line != per_thread<LastTrace>()) report(line);
  per_thread<LastTrace>().assign(line);
}

}  // namespace cubinkit
