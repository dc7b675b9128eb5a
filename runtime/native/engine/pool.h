// The host threads that run blocks.
#pragma once
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

namespace cubinkit {

// A thread that leaves the host program's signals to the host program's threads.
std::thread start_thread(std::function<void()> body);

// Calls `body` on this thread if it has that much stack left, or else on a new one, and waits.
// Returns false if there is none to be had.
bool call_with_stack(size_t size, std::function<void()> body);

class Pool {
 public:
  Pool();

  // The number of threads that share work, counting the caller.
  unsigned size() const { return size_; }

  // Calls `work` here and on each free worker, and returns when all those calls have.
  void run(const std::function<void()>& work);

 private:
  void serve();

  unsigned size_;
  pid_t owner_;
  std::mutex in_use_;
  std::atomic<const std::function<void()>*> work_ = nullptr;
  std::atomic<uint32_t> generation_ = 0, busy_ = 0;
};

}  // namespace cubinkit
