// Ends work that runs too long, or that goes on after Ctrl-C.
#pragma once
#include <chrono>
#include <functional>

namespace cubinkit {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// While one exists, the watchdog's thread may call `stop`. It does so until the work has ended.
class Watched {
 public:
  enum Reason : char { kTimeout, kInterrupt };
  // A `limit` of zero is none.
  Watched(Seconds limit, std::function<void(Reason)> stop);
  Watched(const Watched&) = delete;
  ~Watched();

 private:
  friend class Watchdog;
  const Clock::time_point start_ = Clock::now();
  const Seconds limit_;
  const std::function<void(Reason)> stop_;
};

}  // namespace cubinkit
