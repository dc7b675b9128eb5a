#include "hazards.h"

#include <algorithm>
#include <future>

#include "../memory/leaks.h"
#include "../memory/tripwires.h"

namespace cubinkit {
namespace {

// Work may be waiting for the host. So each time that this runs out, the next wait is shorter.
constexpr std::chrono::microseconds kFirstPatience = std::chrono::seconds(4),
                                    kLeastPatience = std::chrono::milliseconds(2);

// Where in the order of the streams some work stands.
struct Position {
  Stamp stamp;
  Progress before;
  std::string stream;
};
thread_local const Position* running_at;

struct Write {
  Stamp stamp;
  std::string writer, stream, allocation;
  uint64_t origin;  // of the allocation
};
using WritePtr = std::shared_ptr<const Write>;

struct Hazards : Tripwires::Client {
  Hazards() {
    memory().watch_frees([this](Range range) { forget(range); });
  }
  void forget(Range range) {
    std::lock_guard hold(tripwires.lock);
    pending.erase(range.start, range.start + range.size), tripwires.remove(range);
  }
  void on_use(uint64_t address, const std::string& caller) override;

  // Their lock guards the rest.
  Tripwires tripwires{*this};
  RangeMap<WritePtr> pending;  // the latest write to each byte, until the host knows of its end
  std::atomic<std::chrono::microseconds> patience = kFirstPatience;
  Marker overdue;
};

Hazards& hazards() { return immortal<Hazards>(); }

void report_hazard(const std::string& headline, const std::string& user, uint64_t address,
                   const Write& write) {
  if (!is_new_finding(user + write.writer)) return;
  report_finding(
      {headline + " before the stream that writes it is synchronized, at " + hex(address), user,
       "written by " + write.writer + " in " + write.stream,
       "it is at offset " + std::to_string(address - write.origin) + " of the " + write.allocation +
           " at " + hex(write.origin)});
}

void Hazards::on_use(uint64_t address, const std::string& caller) {
  auto found = pending.first_past(address);
  if (found != pending.end() && found->first <= address)
    report_hazard("the host uses memory", "read or written by " + caller, address,
                  *found->second.value);
}

// The pages that hold nothing that the host may still use. A system call on a protected page would
// fail, so a page that is written only in part is left alone.
Range pages_to_watch(uint64_t start, uint64_t end, const Allocation& it) {
  using enum MemoryKind;
  if (it.kind != kPinned && it.kind != kRegistered && it.kind != kManaged) return {};
  uint64_t page = page_size(), origin = uintptr_t(it.start);
  bool has_own_pages = it.kind != kRegistered;
  start = has_own_pages && start == origin ? start / page * page : round_up(start, page);
  end = has_own_pages && end == origin + it.size ? round_up(end, page) : end / page * page;
  return start < end ? Range{start, end - start} : Range{};
}

// A piece of a footprint that lies in one allocation.
struct Part {
  uint64_t start, end;
  WritePtr write;
  Range pages;
};

std::vector<Part> parts_of(Footprint& footprint, const std::string& writer) {
  std::vector<Part> parts;
  WritePtr write;
  for (auto& [first, piece] : footprint.written)
    for (uint64_t start = first, end; start < piece.end; start = end) {
      auto it = memory().find(reinterpret_cast<void*>(start));
      if (!it) break;
      uint64_t origin = uintptr_t(it->start);
      if (!write || write->origin != origin) {
        std::string allocation = kind_text(it->kind) + " of " + bytes_text(it->size);
        write = std::make_shared<Write>(
            Write{running_at->stamp, writer, running_at->stream, allocation, origin});
      }
      end = std::min(piece.end, origin + it->size);
      parts.push_back({start, end, write, pages_to_watch(start, end, *it)});
    }
  return parts;
}

std::string stream_text(const Stream& stream) {
  if (stream.order == Timeline::kLegacy) return "the legacy default stream";
  return (stream.order == Timeline::kIndependent ? "non-blocking stream " : "stream ") +
         std::to_string(stream.history->id);
}

}  // namespace

void note_synchronized(const Progress& progress) {
  if (progress.empty()) return;
  add_to_known(progress);
  Hazards& all = hazards();
  std::lock_guard hold(all.tripwires.lock);
  all.pending.erase_if([](const WritePtr& it) { return is_known(it->stamp); });
  all.tripwires.remove_lapsed();
}

void note_communication() {
  if (are_streams_checked()) hazards().forget({0, UINT64_MAX});
}

void add_watched(Stream& stream, std::function<void()> run, Dispatch dispatch) {
  Progress before = stream.history->advance();
  Position position = {
      {stream.history->id, before[stream.history->id]}, before, stream_text(stream)};
  auto done = std::make_shared<std::promise<void>>();
  std::future<void> end = done->get_future();
  auto step = [=] {
    if (dispatch == Dispatch::kCallback) note_synchronized(position.before);
    running_at = &position, run(), running_at = nullptr;
    done->set_value();
  };
  Marker marker = stream.timeline->add(step, dispatch);
  if (dispatch == Dispatch::kSynchronous) note_synchronized(before);
  Hazards& all = hazards();
  std::unique_lock hold(all.tripwires.lock);
  Marker overdue = all.overdue;
  hold.unlock();
  if (dispatch == Dispatch::kCallback || !overdue.is_reached()) return;
  if (end.wait_for(all.patience.load()) == std::future_status::ready) return;
  all.patience = std::max(all.patience.load() / 4, kLeastPatience);
  hold.lock(), all.overdue = marker;
}

WatchedWork::WatchedWork(std::string name) : name_(std::move(name)) {
  std::lock_guard hold(hazards().tripwires.lock);
  hazards().tripwires.suspend();
}

void WatchedWork::read(const char* given, size_t size) {
  Hazards& all = hazards();
  uint64_t start = uintptr_t(given);
  std::lock_guard hold(all.tripwires.lock);
  // Other work that is running may be a kernel that has announced those writes.
  if (all.tripwires.suspensions() > 1) return;
  for (auto it = all.pending.first_past(start); it != all.pending.end() && it->first < start + size;
       it++)
    if (const Write& write = *it->second.value;
        !write.stamp.is_in(running_at->before) && !is_known(write.stamp))
      return report_hazard("a copy reads memory", "read by " + name_ + " in " + running_at->stream,
                           std::max(start, it->first), write);
}

WatchedWork::~WatchedWork() {
  // The ledger calls `forget` under its own lock, so it is asked first.
  std::vector<Part> parts = parts_of(*footprint, name_);
  if (footprint->communicates) note_communication();
  Hazards& all = hazards();
  std::lock_guard hold(all.tripwires.lock);
  if (footprint->communicates || is_known(running_at->stamp)) parts.clear();
  for (const Part& part : parts) {
    if (all.pending.size() >= Footprint::kMaxPieces) break;
    all.pending.assign(part.start, part.end, part.write);
    if (part.pages.size)
      all.tripwires.add(part.pages, [stamp = part.write->stamp] { return is_known(stamp); });
  }
  all.tripwires.resume();
}

}  // namespace cubinkit
