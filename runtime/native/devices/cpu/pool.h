// The host threads that run blocks.
#pragma once
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>

namespace cubinkit {

// The size that the pool is to have. Asking does not start it.
unsigned wanted_threads();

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
