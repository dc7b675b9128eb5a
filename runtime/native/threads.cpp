#include "threads.h"

#include <csignal>
#include <memory>

namespace cubinkit {
namespace {

struct SignalsBlocked {
  sigset_t before;
  SignalsBlocked() {
    sigset_t most;
    sigfillset(&most);
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&most, fault);
    pthread_sigmask(SIG_SETMASK, &most, &before);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
};

}  // namespace

pthread_t start_thread(std::function<void()> body, size_t stack_size) {
  using Body = decltype(body);
  auto call = [](void* given) -> void* {
    std::unique_ptr<Body> owned(static_cast<Body*>(given));
    (*owned)();
    return nullptr;
  };
  auto owned = std::make_unique<Body>(std::move(body));
  pthread_attr_t wanted;
  pthread_attr_init(&wanted);
  if (stack_size) pthread_attr_setstacksize(&wanted, stack_size);
  SignalsBlocked blocked;
  pthread_t thread;
  int error = pthread_create(&thread, &wanted, call, owned.get());
  pthread_attr_destroy(&wanted);
  if (error) throw std::system_error(error, std::generic_category());
  owned.release();
  return thread;
}

void pass_on(const struct sigaction& host, int signal, siginfo_t* info, void* context) {
  if (host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN) {
    sigaction(signal, &host, nullptr);
    if (is_sent(info)) raise(signal);
  } else if (host.sa_flags & SA_SIGINFO) {
    host.sa_sigaction(signal, info, context);
  } else {
    host.sa_handler(signal);
  }
}

}  // namespace cubinkit
