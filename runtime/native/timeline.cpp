#include "timeline.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "threads.h"

namespace cubinkit {
namespace {

// A kernel or a callback may wait for another stream, so each stream that can run gets a thread.
constexpr int kMaxWorkers = 128;
constexpr uint64_t kMaxPending = 4096;
constexpr auto kNap = std::chrono::microseconds(200);

thread_local bool is_worker;

}  // namespace

// One lock guards every timeline.
class Dispatcher {
 public:
  using Hold = std::unique_lock<std::mutex>;

  Dispatcher() {
    pthread_atfork([] { immortal<Dispatcher>().lock.lock(); },
                   [] { immortal<Dispatcher>().lock.unlock(); },
                   [] { immortal<Dispatcher>().restart(); });
  }

  static bool reached(const Marker& it) {
    return !it.timeline || it.timeline->completed_ >= it.count;
  }

  template <class F>
  std::vector<Marker> ends(F wanted) {
    std::vector<Marker> found;
    for (auto& each : busy_)
      if (wanted(*each)) found.push_back({each, each->added_});
    return found;
  }

  static bool follows(const Timeline& one, const Timeline& other) {
    return one.group_ == other.group_ && Timeline::wait_for_each_other(one.order_, other.order_);
  }

  Marker add(Timeline& line, Timeline::Step step, Dispatch dispatch) {
    Hold hold(lock);
    require(dispatch != Dispatch::kSynchronous || !is_worker, CUDA_ERROR_NOT_PERMITTED);
    for (Marker& each : ends([&](Timeline& other) { return follows(line, other); }))
      step.after.push_back(std::move(each));
    Marker end = {line.shared_from_this(), line.added_ + 1};
    line.steps_.push_back(std::move(step));
    if (line.added_++ == line.completed_) busy_.push_back(end.timeline);
    if (dispatch == Dispatch::kInlineIfIdle && line.steps_.size() == 1 && can_run(line))
      run_next(line, hold);
    else if (dispatch == Dispatch::kSynchronous) wait(end, hold);
    else if (line.steps_.size() > kMaxPending && !is_worker)
      wait({end.timeline, end.count - kMaxPending / 2}, hold);
    wake_workers();
    return end;
  }

  // The waiting thread does the work if no other has begun, which spares two thread switches.
  void wait(const Marker& marker, Hold& hold) {
    while (!reached(marker)) {
      require(!is_worker, CUDA_ERROR_NOT_PERMITTED);
      Timeline& line = *marker.timeline;
      if (can_run(line) && !line.steps_.front().is_callback) {
        run_next(line, hold), was_overtaken_ = true;
      } else {
        wake_workers();
        line.awaited_ = std::min(line.awaited_, marker.count);
        progress_.wait(hold);
      }
    }
    wake_workers();
  }

  void finish(const void* group) {
    Hold hold(lock);
    for (const Marker& each : ends([&](Timeline& it) { return it.group_ == group; }))
      wait(each, hold);
  }

  bool is_busy(const void* group) {
    Hold hold(lock);
    return std::ranges::count(busy_, group, [](auto& each) { return each->group_; });
  }

  std::mutex lock;

 private:
  static bool can_run(const Timeline& line) {
    return !line.running_ && !line.steps_.empty() &&
           std::ranges::all_of(line.steps_.front().after, reached);
  }

  // The caller keeps the timeline alive.
  void run_next(Timeline& line, Hold& hold) {
    line.running_ = true;
    wake_workers();
    {
      Timeline::Step step = std::move(line.steps_.front());
      line.steps_.pop_front();
      hold.unlock();
      if (step.run) step.run();
    }
    hold.lock();
    line.running_ = false;
    if (++line.completed_ == line.added_)
      std::erase_if(busy_, [&](auto& each) { return each.get() == &line; });
    if (line.completed_ >= line.awaited_) line.awaited_ = UINT64_MAX, progress_.notify_all();
  }

  void wake_workers() {
    int ready = std::ranges::count_if(busy_, [](auto& each) { return can_run(*each); });
    try {
      for (; idle_ < ready && workers_ < kMaxWorkers; idle_++, workers_++)
        start_detached([this] { serve(); });
    } catch (const std::system_error&) {
      // The work is done by the workers that there are, or by whoever waits for it.
    }
    while (ready-- > is_napping_) work_.notify_one();
  }

  // Waking a worker costs more than a short kernel. So while callers wait for their work at once,
  // and do it themselves, one worker looks in from time to time instead.
  void rest(Hold& hold) {
    if (is_napping_ || !std::exchange(was_overtaken_, false)) return work_.wait(hold);
    is_napping_ = true;
    work_.wait_for(hold, kNap);
    is_napping_ = false;
  }

  void serve() {
    is_worker = true;
    for (Hold hold(lock);;) {
      auto next = std::ranges::find_if(busy_, [](auto& each) { return can_run(*each); });
      if (next == busy_.end()) {
        rest(hold);
        continue;
      }
      std::shared_ptr<Timeline> line = *next;
      std::rotate(next, next + 1, busy_.end());
      idle_--, run_next(*line, hold), idle_++;
    }
  }

  // The child of a fork has no workers. The pending work is the parent's.
  void restart() {
    for (auto& line : busy_) {
      new (&line->steps_) std::deque<Timeline::Step>;
      line->completed_ = line->added_, line->running_ = false;
    }
    busy_.clear();
    new (&work_) std::condition_variable, new (&progress_) std::condition_variable;
    workers_ = idle_ = 0, is_napping_ = false;
    lock.unlock();
  }

  std::condition_variable work_, progress_;
  std::vector<std::shared_ptr<Timeline>> busy_;
  int workers_ = 0, idle_ = 0;
  bool is_napping_ = false, was_overtaken_ = false;
};

static Dispatcher& dispatcher() { return immortal<Dispatcher>(); }

bool Marker::is_reached() const {
  std::lock_guard hold(dispatcher().lock);
  return Dispatcher::reached(*this);
}

void Marker::wait() const {
  Dispatcher::Hold hold(dispatcher().lock);
  dispatcher().wait(*this, hold);
}

Marker Timeline::add(std::function<void()> run, Dispatch dispatch, std::vector<Marker> after) {
  return dispatcher().add(
      *this, {std::move(run), std::move(after), dispatch == Dispatch::kCallback}, dispatch);
}

std::vector<Marker> Timeline::ends() {
  std::lock_guard hold(dispatcher().lock);
  return dispatcher().ends([&](Timeline& it) {
    return &it == this || (order_ == kLegacy && Dispatcher::follows(*this, it));
  });
}

bool Timeline::is_idle() {
  std::lock_guard hold(dispatcher().lock);
  return dispatcher()
      .ends([&](Timeline& it) { return &it == this || Dispatcher::follows(*this, it); })
      .empty();
}

void finish_group(const void* group) { dispatcher().finish(group); }

bool is_group_busy(const void* group) { return dispatcher().is_busy(group); }

void after_all_work(std::function<void()> action, Dispatch dispatch) {
  static auto& chores = *new auto(std::make_shared<Timeline>(nullptr, Timeline::kIndependent));
  Dispatcher::Hold hold(dispatcher().lock);
  std::vector<Marker> after = dispatcher().ends([](Timeline&) { return true; });
  hold.unlock();
  chores->add(std::move(action), dispatch, std::move(after));
}

}  // namespace cubinkit
