#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace cubinkit {
namespace {

constexpr long kSilentSeconds = 2;
constexpr size_t kUsualWidth = 80;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressLine::~ProgressLine() {
  if (shown_) fputs(kEraseLine, stderr);
}

void ProgressLine::update() {
  long seconds = Seconds(Clock::now() - start_).count();
  if (seconds < kSilentSeconds) return;
  std::string work = kernel_.empty() ? "reading a module" : "translating " + demangled(kernel_);
  if (is_verbose() && !std::exchange(is_reported_, true)) report(work + " is taking a while");
  winsize size;
  if (seconds == shown_ || ioctl(STDERR_FILENO, TIOCGWINSZ, &size)) return;
  shown_ = seconds;
  std::string line = "cubinkit: " + std::to_string(seconds) + " s, " + printable(work);
  // A line that wraps cannot be erased.
  line = line.substr(0, (size.ws_col ? size.ws_col : kUsualWidth) - 1);
  fprintf(stderr, "%s%s", kEraseLine, line.c_str());
}

}  // namespace cubinkit
