#include "journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <mutex>

#include "base.h"
#include "descriptor.h"
#include "process.h"

namespace cubinkit {
namespace {

constexpr int kAppend = O_WRONLY | O_APPEND | O_CLOEXEC;

// One write, so that the lines of several processes do not mix.
bool append(int file, const std::string& line) {
  return write(file, line.data(), line.size()) == ssize_t(line.size());
}

struct Journal {
  std::mutex lock;
  Descriptor file;
  const std::string path = setting("CUBINKIT_JOURNAL");
  bool has_failed = false;
};

}  // namespace

bool is_profiling() {
  static const bool wanted = !setting("CUBINKIT_PROFILING").empty();
  return wanted;
}

bool is_tracked(const std::string& name) {
  std::string part = setting("CUBINKIT_TRACKED");
  return !part.empty() && (name + "\n" + demangled(name)).find(part) != std::string::npos;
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

bool JournalEntry::write() const {
  Journal& journal = immortal<Journal>();
  std::lock_guard hold(journal.lock);
  if (journal.file.get() < 0) journal.file = Descriptor(open(journal.path.c_str(), kAppend));
  if (append(journal.file.get(), line_ + "}\n")) return true;
  if (!std::exchange(journal.has_failed, true))
    report("some findings or events cannot be passed on to cubin-run");
  return false;
}

// `cubin-run` looks at the journal's mode, which takes no space and no descriptor to change.
void note_lost_finding() {
  static std::once_flag noted;
  std::call_once(noted, [] {
    if (chmod(immortal<Journal>().path.c_str(), S_IRWXU)) fail_at_exit();
  });
}

void add_to_perf_map(const void* start, size_t size, const std::string& name) {
  if (!is_set("CUBINKIT_PERF_MAP")) return;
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
