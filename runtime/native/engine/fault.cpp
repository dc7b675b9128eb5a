#include "fault.h"

#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>

namespace cubinkit {
namespace {

struct Guard {
  sigjmp_buf exit;
  Result code;
  const char* what;
  std::optional<uint64_t> address;
};

// This model needs no allocation on first use, so a signal handler can read it.
[[gnu::tls_model("initial-exec")]] thread_local Guard* active_guard;
struct sigaction host_handlers[NSIG];

void on_signal(int signal, siginfo_t* info, void* context) {
  bool sent_by_a_process = info->si_code <= 0;
  if (active_guard && !sent_by_a_process) {
    // The processor does not say which address it was if that is outside the address space.
    if (info->si_code == SI_KERNEL) abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal address");
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address",
                 reinterpret_cast<uint64_t>(info->si_addr));
  }
  const struct sigaction& host = host_handlers[signal];
  if (host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN) {
    sigaction(signal, &host, nullptr);
    if (sent_by_a_process) raise(signal);
  } else if (host.sa_flags & SA_SIGINFO) {
    host.sa_sigaction(signal, info, context);
  } else {
    host.sa_handler(signal);
  }
}

std::mutex watch_lock;
int watchers;

}  // namespace

FaultWatch::FaultWatch() {
  std::lock_guard hold(watch_lock);
  if (watchers++) return;
  struct sigaction ours = {}, found;
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (int signal : {SIGSEGV, SIGBUS}) {
    sigaction(signal, &ours, &found);
    if (found.sa_sigaction != on_signal) host_handlers[signal] = found;
  }
}

FaultWatch::~FaultWatch() {
  std::lock_guard hold(watch_lock);
  if (--watchers) return;
  for (int signal : {SIGSEGV, SIGBUS}) {
    struct sigaction found;
    sigaction(signal, &host_handlers[signal], &found);
    // The host has set a new one meanwhile.
    if (found.sa_sigaction != on_signal) sigaction(signal, &found, nullptr);
  }
}

std::optional<Failure> run_guarded(const std::function<void()>& body) {
  Guard guard;
  active_guard = &guard;
  if (sigsetjmp(guard.exit, 0) == 0) {
    body();
    active_guard = nullptr;
    return {};
  }
  Guard* ended = std::exchange(active_guard, nullptr);
  return Failure{ended->code, ended->what + (ended->address ? " " + hex(*ended->address) : "")};
}

void abort_kernel(Result code, const char* what, std::optional<uint64_t> address) {
  active_guard->code = code;
  active_guard->what = what;
  active_guard->address = address;
  siglongjmp(active_guard->exit, 1);
}

}  // namespace cubinkit
