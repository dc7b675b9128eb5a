// Events.
#pragma once
#include <chrono>

#include "../memory/shared.h"
#include "streams.h"

namespace cubinkit {

struct Event {
  enum Flags { kBlockingSync = 1, kNoTiming = 2, kInterprocess = 4 };
  // What other processes see: how many times it has been recorded, and how many are past.
  struct Counters {
    std::atomic<uint64_t> recorded, completed;
  };
  struct Record {
    Marker marker;
    std::shared_ptr<std::chrono::steady_clock::time_point> time;
    Refusals refusals = {};
    Progress progress = {};
    // In place of those, if it was recorded in a capture.
    std::shared_ptr<Capture> capture = {};
    std::vector<Edge> frontier = {};
  };

  Event(Context& context, unsigned flags) : context(context), flags(flags) {}
  void share(std::shared_ptr<SharedFile> given);
  Record last();
  void set(Record record);

  Context& context;
  const unsigned flags;
  std::shared_ptr<SharedFile> file;
  std::shared_ptr<SharedPages> pages;

 private:
  std::mutex lock_;
  Record last_;
};

// These are for graphs, and for work outside a capture.
struct EventTask : Task {
  EventTask(TaskType type, Event* event) : Task(type), event(handles<Event>().share(event)) {}
  void enqueue(Stream& stream, Dispatch) const override;
  std::shared_ptr<Event> event;
};

void record_event(Event* event, Stream& stream);
// For all the streams of a context, and of the green contexts that it is the base of.
void record_event(Event* event, Context& context);
void wait_for_event(Event* event, Context& context);

}  // namespace cubinkit
