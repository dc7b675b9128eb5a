#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "../base.h"

namespace cubinkit {
namespace {

// Launches tend to come in bursts, and waking a thread costs more than a small one takes.
constexpr auto kSpin = std::chrono::microseconds(100);
constexpr int kMaxThreads = 1024;
constexpr size_t kThreadOverhead = 1 << 20;  // its thread-local variables come out of its stack

void await_change(std::atomic<uint32_t>& value, uint32_t old) {
  auto start = std::chrono::steady_clock::now();
  while (value == old && std::chrono::steady_clock::now() - start < kSpin) {
  }
  value.wait(old);
}

unsigned wanted_threads() {
  if (int given = atoi(setting("CUBINKIT_THREADS").c_str()); given > 0)
    return std::min(given, kMaxThreads);
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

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

// It is zero on a stack that the host program has made by itself.
size_t stack_left() {
  thread_local void* lowest;
  thread_local size_t size;
  if (pthread_attr_t own; !lowest && !pthread_getattr_np(pthread_self(), &own))
    pthread_attr_getstack(&own, &lowest, &size), pthread_attr_destroy(&own);
  size_t left = uintptr_t(__builtin_frame_address(0)) - uintptr_t(lowest);
  return left < size ? left : 0;
}

}  // namespace

std::thread start_thread(std::function<void()> body) {
  SignalsBlocked blocked;
  return std::thread(std::move(body));
}

bool call_with_stack(size_t size, std::function<void()> body) {
  if (!size || size < stack_left()) return body(), true;
  pthread_attr_t wanted;
  pthread_attr_init(&wanted);
  pthread_attr_setstacksize(&wanted, size + kThreadOverhead);
  auto call = [](void* it) -> void* { return (*static_cast<decltype(body)*>(it))(), nullptr; };
  pthread_t thread;
  int error = (SignalsBlocked(), pthread_create(&thread, &wanted, call, &body));
  pthread_attr_destroy(&wanted);
  return !error && !pthread_join(thread, nullptr);
}

Pool::Pool() : size_(1), owner_(getpid()) {
  try {
    for (unsigned wanted = wanted_threads(); size_ < wanted; size_++)
      start_thread([this] { serve(); }).detach();
  } catch (const std::system_error&) {
    report("only " + std::to_string(size_) + " threads could be started");
  }
}

void Pool::serve() {
  for (uint32_t seen = 0;;) {
    await_change(generation_, seen);
    seen = generation_;
    busy_++;
    if (auto* work = work_.load()) (*work)();
    busy_--;
    busy_.notify_one();
  }
}

void Pool::run(const std::function<void()>& work) {
  std::unique_lock hold(in_use_, std::try_to_lock);
  if (!hold || size_ == 1 || getpid() != owner_) return work();
  work_ = &work;
  generation_++;
  generation_.notify_all();
  work();
  work_ = nullptr;
  while (uint32_t busy = busy_) await_change(busy_, busy);
}

}  // namespace cubinkit
