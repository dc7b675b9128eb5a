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
  std::string writer, allocation;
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
  if (!is_new_finding(user + write.writer.substr(0, write.writer.rfind(" in ")))) return;
  report_finding(
      {headline + " before the stream that writes it is synchronized, at " + hex(address), user,
       "written by " + write.writer,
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
  if (!it.is_host() && it.kind != MemoryKind::kManaged) return {};
  uint64_t page = page_size(), origin = uintptr_t(it.start);
  bool has_own_pages = it.kind != MemoryKind::kRegistered;
  start = has_own_pages && start == origin ? start / page * page : round_up(start, page);
  end = has_own_pages && end == origin + it.size ? round_up(end, page) : end / page * page;
  return start < end ? Range{start, end - start} : Range{};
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
  all.tripwires.remove_if([&](Range pages) {
    auto found = all.pending.first_past(pages.start);
    return found == all.pending.end() || found->first >= pages.start + pages.size;
  });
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

WatchedWork::WatchedWork(std::string name) : name_(name + " in " + running_at->stream) {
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
      return report_hazard("a copy reads memory", "read by " + name_, std::max(start, it->first),
                           write);
}

WatchedWork::~WatchedWork() {
  struct Part {
    uint64_t start, end;
    WritePtr write;
    Range pages;
  };
  // The ledger calls `forget` under its own lock, so it is asked first.
  std::vector<Part> parts;
  for (auto& [first, piece] : footprint->written)
    for (uint64_t start = first, end; start < piece.end; start = end) {
      auto it = memory().find(reinterpret_cast<void*>(start));
      if (!it) break;
      uint64_t origin = uintptr_t(it->start);
      end = std::min(piece.end, origin + it->size);
      WritePtr write = !parts.empty() && parts.back().write->origin == origin
                           ? parts.back().write
                           : std::make_shared<Write>(Write{
                                 running_at->stamp, name_,
                                 kind_text(it->kind) + " of " + bytes_text(it->size), origin});
      parts.push_back({start, end, write, pages_to_watch(start, end, *it)});
    }
  if (footprint->communicates) note_communication();
  Hazards& all = hazards();
  std::lock_guard hold(all.tripwires.lock);
  if (footprint->communicates || is_known(running_at->stamp)) parts.clear();
  for (const Part& part : parts) {
    if (all.pending.size() >= Footprint::kMaxPieces) break;
    all.pending.assign(part.start, part.end, part.write);
    if (part.pages.size) all.tripwires.add(part.pages);
  }
  all.tripwires.resume();
}

}  // namespace cubinkit
