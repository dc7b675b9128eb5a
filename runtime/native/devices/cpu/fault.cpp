#include "fault.h"

#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>

#include "../../threads.h"
#include "signal_context.h"

namespace cubinkit {
namespace {

struct Guard {
  sigjmp_buf exit;
  std::string_view generated;
  Result code;
  const char* what;
  std::optional<uint64_t> address;
};

// This model needs no allocation on first use, so a signal handler can read it.
[[gnu::tls_model("initial-exec")]] thread_local Guard* active_guard;
struct sigaction host_handlers[NSIG];

void on_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code == SI_QUEUE && info->si_value.sival_ptr == host_handlers) {
    std::string_view code = active_guard ? active_guard->generated : "";
    if (program_counter(context) - uintptr_t(code.data()) < code.size())
      abort_kernel(CUDA_ERROR_LAUNCH_FAILED, "stopped");
    return;
  }
  if (!active_guard || is_sent(info)) return pass_on(host_handlers[signal], signal, info, context);
  auto operand = info->si_code == SI_KERNEL ? impossible_operand(context)
                                            : Operand{uintptr_t(info->si_addr), true};
  if (!operand) abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal address");
  abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS,
               operand->is_exact ? "illegal address" : "illegal address near", operand->address);
}

// A program that has one thread for signals blocks them all in the others, and a fault that is
// blocked kills the process.
class FaultsUnblocked {
 public:
  FaultsUnblocked() {
    sigset_t faults;
    sigemptyset(&faults), sigaddset(&faults, SIGSEGV), sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, &before_);
  }
  ~FaultsUnblocked() {
    if (sigismember(&before_, SIGSEGV) || sigismember(&before_, SIGBUS))
      pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t before_;
};

std::mutex watch_lock;
int watchers;

}  // namespace

void try_to_stop(pthread_t thread) {
  pthread_sigqueue(thread, SIGBUS, {.sival_ptr = host_handlers});
}

FaultWatch::FaultWatch() {
  std::lock_guard hold(watch_lock);
  if (watchers++) return;
  struct sigaction ours = {}, found;
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART;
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

std::optional<Failure> run_guarded(std::string_view code, const std::function<void()>& body) {
  FaultsUnblocked unblocked;
  Guard guard;
  guard.generated = code;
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
