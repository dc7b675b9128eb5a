#include "journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "base.h"

namespace cubinkit {
namespace {

constexpr int kAppend = O_WRONLY | O_APPEND | O_CLOEXEC;

// One write, so that the lines of several processes do not mix.
bool append(int file, const std::string& line) {
  return write(file, line.data(), line.size()) == ssize_t(line.size());
}

}  // namespace

bool is_profiling() {
  static const bool wanted = !setting("CUBINKIT_PROFILING").empty();
  return wanted;
}

JournalEntry::JournalEntry(const char* kind, Time start)
    : line_(std::string("{\"kind\":\"") + kind + '"') {
  add("pid", getpid()).add("thread", gettid()).add("start", start.time_since_epoch().count());
  add("time", (Time::clock::now() - start).count());
}

JournalEntry& JournalEntry::add(const char* key, uint64_t number) {
  line_ += std::string(",\"") + key + "\":" + std::to_string(number);
  return *this;
}

JournalEntry& JournalEntry::add(const char* key, const std::string& text) {
  line_ += std::string(",\"") + key + "\":\"";
  for (unsigned char c : text) {
    if (c >= ' ' && c != '"' && c != '\\') line_ += c;
    else line_ += "\\u00" + hex(0x100 | c).substr(3);
  }
  line_ += '"';
  return *this;
}

void JournalEntry::write() const {
  static const int file = open(setting("CUBINKIT_JOURNAL").c_str(), kAppend);
  static std::once_flag warned;
  if (!append(file, line_ + "}\n"))
    std::call_once(warned, report, "some findings or events cannot be passed on to cubin-run");
}

void add_to_perf_map(const void* start, size_t size, const std::string& name) {
  if (std::string wanted = setting("CUBINKIT_PERF_MAP"); wanted.empty() || wanted == "0") return;
  std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  int file = open(path.c_str(), kAppend | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
  struct stat status;
  std::string line = hex(uintptr_t(start)).substr(2) + " " + hex(size).substr(2) + " ";
  if (fstat(file, &status) || status.st_uid != geteuid() ||
      !append(file, line + printable(name) + "\n"))
    report("cannot write " + path);
  if (file >= 0) close(file);
}

}  // namespace cubinkit
