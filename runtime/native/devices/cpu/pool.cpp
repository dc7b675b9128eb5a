#include "pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "../../base.h"
#include "../../threads.h"

namespace cubinkit {
namespace {

// Launches tend to come in bursts, and waking a thread costs more than a small one takes.
constexpr auto kSpin = std::chrono::microseconds(100);
constexpr int kMaxThreads = 1024;

void await_change(std::atomic<uint32_t>& value, uint32_t old) {
  auto start = std::chrono::steady_clock::now();
  while (value == old && std::chrono::steady_clock::now() - start < kSpin) {
  }
  value.wait(old);
}

}  // namespace

unsigned wanted_threads() {
  if (int given = atoi(setting("CUBINKIT_THREADS").c_str()); given > 0)
    return std::min(given, kMaxThreads);
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

Pool::Pool() : size_(1), owner_(getpid()) {
  try {
    for (unsigned wanted = wanted_threads(); size_ < wanted; size_++)
      start_detached([this] { serve(); });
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
