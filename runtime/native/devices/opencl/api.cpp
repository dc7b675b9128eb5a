#include "api.h"

#include <dlfcn.h>
#include <unistd.h>

#include <thread>

namespace cubinkit::opencl {
namespace {

using namespace std::chrono_literals;
constexpr int kMaxExitHandlers = 256;

std::atomic<int> users;
thread_local int own_users;
std::atomic<bool> is_closed;

Api load() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Declined{std::string("there is no OpenCL loader: ") + dlerror()};
  Api api;
#define X(name, ...)                                                                  \
  if (!(api.name = reinterpret_cast<decltype(api.name)>(dlsym(library, "cl" #name)))) \
    throw Declined{"the OpenCL loader is too old: it lacks cl" #name};
  CUBINKIT_OPENCL_FUNCTIONS(X)
#undef X
  pthread_atfork(nullptr, nullptr, [] { is_closed = true, users = own_users; });
  return api;
}

// OpenCL cannot stop a kernel, and a runtime that is torn down under one crashes.
void close_runtime() {
  is_closed = true;
  while (users > own_users) std::this_thread::sleep_for(1ms);
}

}  // namespace

const Api& cl() {
  static const Api api = load();
  return api;
}

void check(Status status, const char* function) {
  if (status)
    throw Declined{std::string(function) + " has failed with OpenCL's error " +
                   std::to_string(status)};
}

InUse::InUse() {
  users++;
  if (is_closed) {
    users--;
    throw Declined{"OpenCL cannot be used in a process that is exiting, or that was forked"};
  }
  own_users++;
  fegetenv(&host_environment_), fesetenv(FE_DFL_ENV);
}

InUse::~InUse() { fesetenv(&host_environment_), own_users--, users--; }

bool is_closing() { return is_closed; }

void outlast_exit_handlers() {
  static std::atomic<int> count;
  if (count < kMaxExitHandlers) count++, atexit(close_runtime);
}

void Release::operator()(Handle object) const {
  try {
    InUse use;
    function(object);
  } catch (const Declined&) {
    // It ends with the process.
  }
}

}  // namespace cubinkit::opencl
