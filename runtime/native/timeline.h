// Work that runs in order, apart from the host program's threads. Each stream has a timeline.
#pragma once
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base.h"

namespace cubinkit {

class Timeline;

// A point on a timeline. The default one has been reached.
struct Marker {
  std::shared_ptr<Timeline> timeline;
  uint64_t count = 0;

  bool is_reached() const;
  void wait() const;
};

enum class Dispatch {
  kAsynchronous,  // the caller goes on at once
  kInlineIfIdle,  // so short that the caller does it, if nothing is before it
  kSynchronous,   // the caller waits for it
  kCallback,      // the program's own code: only on a thread of ours, where it may not wait
};

class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  // Within a group, the legacy timeline and the blocking ones wait for each other.
  enum Order { kLegacy, kBlocking, kIndependent };
  static bool wait_for_each_other(Order one, Order other) {
    return one != other && std::max(one, other) == kBlocking;
  }
  Timeline(const void* group, Order order) : group_(group), order_(order) {}

  // `run` must not throw.
  Marker add(std::function<void()> run, Dispatch dispatch, std::vector<Marker> after = {});
  // The end of this timeline, and for a legacy one also those of the blocking ones.
  std::vector<Marker> ends();
  // Whether work added now would be the next to run.
  bool is_idle();

 private:
  friend class Dispatcher;
  friend struct Marker;
  struct Step {
    std::function<void()> run;
    std::vector<Marker> after;
    bool is_callback;
  };
  const void* group_;
  Order order_;
  std::deque<Step> steps_;
  uint64_t added_ = 0, completed_ = 0, awaited_ = UINT64_MAX;
  bool running_ = false;
};

// Waits for all that the group has been given so far.
void finish_group(const void* group);
bool is_group_busy(const void* group);

// Runs `action` once all work that has been added anywhere is done, without waiting for that.
void after_all_work(std::function<void()> action, Dispatch dispatch = Dispatch::kInlineIfIdle);

}  // namespace cubinkit
