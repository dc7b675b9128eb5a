// libcupti.so.12 and libcupti.so.13: their versions, errors and ids.
#include <utility>

#include "api.h"

namespace cubinkit {
namespace {

// The driver's ids are the ones in records.
bool ask_driver(const char* name, void* handle, uint32_t* id) {
  uint64_t found;
  auto* call = from_driver<Result(void*, uint64_t*)>(name);
  return call && !call(handle, &found) && (*id = found, true);
}

}  // namespace

// Those of CUDA 12.9 and of CUDA 13.0 Update 1.
EXPORT Status cuptiGetVersion(uint32_t* version) {
  return give(version, CUPTI_MAJOR == 12 ? 28 : 130001);
}

EXPORT Status cuptiGetResultString(Status status, const char** result) {
#define X(value, name, text) \
  if (status == name) return give(result, "CUPTI_" text);
  CUPTI_STATUSES(X)
#undef X
  return give(result, "<unknown>"), fail(kInvalidParameter);
}
EXPORT Status cuptiGetErrorMessage(Status status, const char** result) {
  return cuptiGetResultString(status, result);
}
EXPORT Status cuptiGetLastError() { return std::exchange(last_error, kSuccess); }

EXPORT Status cuptiGetContextId(void* context, uint32_t* id) {
  if (!id) return fail(kInvalidParameter);
  return context && ask_driver("cuCtxGetId", context, id) ? kSuccess : fail(kInvalidContext);
}

EXPORT Status cuptiGetDeviceId(void* context, uint32_t* id) {
  if (!id) return fail(kInvalidParameter);
  auto* call = from_driver<Result(uint32_t*, void*)>("cuCtxGetDevice_v2");
  return call && !call(id, context) ? kSuccess : fail(kInvalidDevice);
}

EXPORT Status cuptiGetStreamIdEx(void* context, void* stream, uint8_t per_thread, uint32_t* id) {
  if (!id) return fail(kInvalidParameter);
  void* own = nullptr;
  auto* find_context = from_driver<Result(void*, void**)>("cuStreamGetCtx");
  if (context && (!find_context || find_context(stream, &own) || own != context))
    return fail(kInvalidStream);
  const char* call = per_thread ? "cuStreamGetId_ptsz" : "cuStreamGetId";
  return ask_driver(call, stream, id) ? kSuccess : fail(kInvalidStream);
}
EXPORT Status cuptiGetStreamId(void* context, void* stream, uint32_t* id) {
  return cuptiGetStreamIdEx(context, stream, false, id);
}

}  // namespace cubinkit
