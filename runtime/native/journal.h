// What the core tells `cubin-run`: findings, and events for a profile. Each is a line of JSON.
#pragma once
#include <chrono>
#include <string>

namespace cubinkit {

bool is_profiling();
// Whether `--hotspots` asks about the kernel with this symbol.
bool is_tracked(const std::string& name);

class JournalEntry {
 public:
  using Time = std::chrono::steady_clock::time_point;
  // It lasted from `start` until now, on this thread.
  explicit JournalEntry(const char* kind, Time start = Time::clock::now());
  JournalEntry& add(const char* key, uint64_t number);
  JournalEntry& add(const char* key, const std::string& text);
  // Whether it has reached `cubin-run`.
  bool write() const;

 private:
  std::string line_;
};

// Makes the run fail for a finding that could not be written, as on a full disk.
void note_lost_finding();

// Names generated code for `perf`, if that was asked for.
void add_to_perf_map(const void* start, size_t size, const std::string& name);

}  // namespace cubinkit
