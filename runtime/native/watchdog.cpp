#include "watchdog.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

#include "base.h"
#include "threads.h"

namespace cubinkit {
namespace {

using namespace std::chrono_literals;
constexpr auto kTick = 20ms, kStoppingTick = 1ms;
// A program that handles Ctrl-C may want its work to finish first.
constexpr auto kGrace = 1s;

std::atomic<Clock::time_point> interrupted_at;
struct sigaction host_handler;

void on_interrupt(int signal, siginfo_t* info, void* context) {
  if (Clock::now() - interrupted_at.load() > 2 * kGrace) interrupted_at = Clock::now();
  pass_on(host_handler, signal, info, context);
}

}  // namespace

class Watchdog {
 public:
  Watchdog() {
    pthread_atfork([] { immortal<Watchdog>().lock_.lock(); },
                   [] { immortal<Watchdog>().lock_.unlock(); },
                   [] { immortal<Watchdog>().restart(); });
  }

  void add(const Watched* work) {
    std::lock_guard hold(lock_);
    work_.push_back(work), was_used_ = true;
    if (std::exchange(is_asleep_, false)) wake_.notify_one();
    try {
      if (!has_thread_) start_detached([this] { serve(); }), has_thread_ = true;
    } catch (const std::system_error&) {
      // The next piece of work tries again.
    }
  }

  void remove(const Watched* work) {
    std::lock_guard hold(lock_);
    std::erase(work_, work);
    if (work_.empty()) stop_listening();
  }

 private:
  void serve() {
    for (std::unique_lock hold(lock_);;) {
      bool stopping = false;
      for (const Watched* each : work_) stopping |= inspect(*each);
      is_asleep_ = work_.empty() && !std::exchange(was_used_, false);
      if (is_asleep_) wake_.wait(hold, [&] { return !is_asleep_; });
      else wake_.wait_for(hold, stopping ? kStoppingTick : kTick);
    }
  }

  bool inspect(const Watched& work) {
    Clock::time_point now = Clock::now(), interrupt = interrupted_at;
    if (now - work.start_ >= kTick) listen();
    bool late = work.limit_.count() && now - work.start_ > work.limit_;
    bool interrupted = interrupt > work.start_ && now - interrupt > kGrace;
    if (work.failed_ && *work.failed_) work.stop_(Watched::kFailedElsewhere);
    else if (late) work.stop_(Watched::kTimeout);
    else if (interrupted) work.stop_(Watched::kInterrupt);
    else return false;
    return true;
  }

  // Only a program with a handler of its own needs this: Python's would wait for the call's end.
  void listen() {
    struct sigaction found;
    if (std::exchange(is_listening_, true) || sigaction(SIGINT, nullptr, &found)) return;
    if (found.sa_handler == SIG_DFL || found.sa_handler == SIG_IGN) return;
    if (found.sa_sigaction == on_interrupt) return;
    host_handler = found;
    found.sa_sigaction = on_interrupt, found.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &found, nullptr);
  }

  void stop_listening() {
    struct sigaction found;
    if (!std::exchange(is_listening_, false) || sigaction(SIGINT, nullptr, &found)) return;
    if (found.sa_sigaction == on_interrupt) sigaction(SIGINT, &host_handler, nullptr);
  }

  void restart() {
    work_.clear(), stop_listening();
    new (&wake_) std::condition_variable;
    has_thread_ = is_asleep_ = false;
    lock_.unlock();
  }

  std::mutex lock_;
  std::condition_variable wake_;
  std::vector<const Watched*> work_;
  bool has_thread_ = false, is_asleep_ = false, was_used_ = false, is_listening_ = false;
};

Watched::Watched(Seconds limit, std::function<void(Reason)> stop, const std::atomic<Result>* failed)
    : limit_(limit), stop_(std::move(stop)), failed_(failed) {
  immortal<Watchdog>().add(this);
}

Watched::~Watched() { immortal<Watchdog>().remove(this); }

}  // namespace cubinkit
