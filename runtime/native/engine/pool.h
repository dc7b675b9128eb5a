// The host threads that run blocks.
#pragma once
#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <system_error>

namespace cubinkit {

// A thread that leaves the host program's signals to the host program's threads. It has the default
// stack unless a size is given. Throws `std::system_error` if there is none to be had.
pthread_t start_thread(std::function<void()> body, size_t stack_size = 0);
inline void start_detached(std::function<void()> body) { pthread_detach(start_thread(body)); }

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
