#include "process.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace cubinkit {
namespace {

// Exit handlers cannot be removed, and each takes memory.
constexpr int kMaxWatches = 256;
std::atomic<bool> exiting;

struct LastWord {
  void (*explain)();
  bool change_status;
  pid_t process = getpid();
};

// In glibc an exit handler may call `exit`. The remaining handlers run, with the new status.
void have_last_word(int status, void* given) {
  const LastWord& word = *static_cast<LastWord*>(given);
  if (word.process != getpid()) return;
  if (word.explain) word.explain();
  if (word.change_status && status % 256 == 0) exit(EXIT_FAILURE);
}

}  // namespace

void watch_for_exit() {
  static std::atomic<int> watches;
  if (watches < kMaxWatches) watches++, atexit([] { exiting = true; });
}

bool is_exiting() { return exiting; }

void fail_at_exit(void (*explain)(), bool change_status) {
  on_exit(have_last_word, new LastWord{explain, change_status});
}

}  // namespace cubinkit
