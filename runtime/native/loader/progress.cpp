#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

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
  winsize size;
  if (seconds < kSilentSeconds || seconds == shown_ || ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
    return;
  shown_ = seconds;
  std::string work = kernel_.empty() ? "reading a module" : "translating " + demangled(kernel_);
  std::string line = "cubinkit: " + std::to_string(seconds) + " s, " + printable(work);
  // A line that wraps cannot be erased.
  line = line.substr(0, (size.ws_col ? size.ws_col : kUsualWidth) - 1);
  fprintf(stderr, "%s%s", kEraseLine, line.c_str());
}

}  // namespace cubinkit
