// Ends work that runs too long, or that goes on after Ctrl-C or after a fault elsewhere.
#pragma once
#include <atomic>
#include <chrono>
#include <functional>

#include "base.h"

namespace cubinkit {

// While one exists, the watchdog's thread may call `stop`. It does so until the work has ended.
class Watched {
 public:
  enum Reason : char { kTimeout, kInterrupt, kFailedElsewhere };
  // A `limit` of zero is none. The work is also stopped once `failed` holds an error.
  Watched(Seconds limit, std::function<void(Reason)> stop,
          const std::atomic<Result>* failed = nullptr);
  Watched(const Watched&) = delete;
  ~Watched();

 private:
  friend class Watchdog;
  const Clock::time_point start_ = Clock::now();
  const Seconds limit_;
  const std::function<void(Reason)> stop_;
  const std::atomic<Result>* const failed_;
};

inline Failure why_stopped(Watched::Reason reason) {
  if (reason != Watched::kTimeout) return {CUDA_ERROR_LAUNCH_FAILED, "interrupted"};
  return {CUDA_ERROR_LAUNCH_TIMEOUT, "the time limit has passed"};
}

}  // namespace cubinkit
