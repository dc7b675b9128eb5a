// Refused kernels, which a program must not be able to overlook.
//
// Few programs look at what a launch returns, and then they read results that were never computed.
// So the next wait for the kernel reports the refusal too, and the process ends with an error.
#pragma once
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "../timeline.h"

namespace cubinkit {

struct Stream;

struct Refused {
  const Failure failure;
  std::atomic<bool> is_reported = false;
};
using Refusals = std::vector<std::shared_ptr<Refused>>;

// The refusals in a context that no wait has reported yet.
class Backlog {
 public:
  // With no stream, they lie before the work of every one.
  void add(const Refusals& refusals, const Stream* stream);
  // Those that a wait for the stream covers, or with null a wait for the context.
  Refusals before(const Stream* stream);
  void clear();

 private:
  struct Entry {
    std::shared_ptr<Refused> refused;
    uint64_t stream;  // its id, or 0
    Timeline::Order order;
  };
  std::mutex lock_;
  std::vector<Entry> entries_;
  std::atomic<bool> is_empty_ = true;
};

// Adds a refusal to the summary with which the process ends.
void count_refusal(const Failure& failure);
// Takes note of a refusal in this thread, and of its stream if that is known.
void note_refusal(const Failure& failure, Stream* stream);
// Throws the first that has not been reported. After that they all have been.
void report_refusals(const Refusals& refusals);

}  // namespace cubinkit
