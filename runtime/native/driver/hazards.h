// The part of `--check race` that finds memory in use before the stream that writes it has been
// synchronized. Without that option these functions do nothing.
#pragma once
#include "../footprint.h"
#include "streams.h"

namespace cubinkit {

// The host has waited for that work, or has been told that it is done.
void note_synchronized(const Progress& progress);
// Something has passed on news in a way that the check cannot follow, so it starts afresh.
void note_communication();

// Puts work into the stream, and gives it a while to run, so that its writes are known before the
// host goes on.
void add_watched(Stream& stream, std::function<void()> run, Dispatch dispatch);

// A kernel, a copy or a fill while it runs, within work that was added so.
class WatchedWork {
 public:
  explicit WatchedWork(std::string name);
  ~WatchedWork();
  // Reports a write of another stream that is not ordered before this work.
  void read(const char* start, size_t size);
  void write(const char* start, size_t size) {
    footprint->add(uintptr_t(start), uintptr_t(start) + size);
  }

  const std::shared_ptr<Footprint> footprint = std::make_shared<Footprint>();

 private:
  std::string name_;
};

}  // namespace cubinkit
