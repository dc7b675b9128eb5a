// Pages of the host's that are protected, in order to learn when the program uses them.
#pragma once
#include <csignal>
#include <deque>
#include <functional>
#include <mutex>

#include "../base.h"

namespace cubinkit {

// A process has one of these. Callers hold its lock.
class Tripwires {
 public:
  struct Client {
    virtual ~Client() = default;
    // Called with the lock held. The range is then removed, and the program goes on.
    virtual void on_use(uint64_t address, const std::string& caller) = 0;
  };
  explicit Tripwires(Client& client);

  // These must be whole pages, and are added while all are suspended. Only the latest are kept.
  void add(Range pages);
  // Each that overlaps the range.
  void remove(Range range);
  void remove_if(const std::function<bool(Range)>& is_doomed);

  // Kernels and copies use the same pages, so none is protected while they run.
  void suspend();
  void resume();
  int suspensions() const { return suspensions_; }

  std::mutex lock;

 private:
  static void on_fault(int signal, siginfo_t* info, void* context);
  bool explains(uint64_t address);
  void protect_all();

  Client& client_;
  std::deque<Range> ranges_;
  int suspensions_ = 0;
  uint64_t changes_ = 0;  // how many times pages have been opened
  struct sigaction host_handler_ = {};
};

}  // namespace cubinkit
