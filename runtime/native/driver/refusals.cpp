#include "refusals.h"

#include <unistd.h>

#include <algorithm>

#include "../process.h"
#include "capture.h"

namespace cubinkit {
namespace {

constexpr size_t kListed = 10;

struct Tally {
  std::mutex lock;
  pid_t process = 0;  // whose exit handler is going to print it
  std::map<std::string, uint64_t> counts;
};

bool are_allowed() { return is_set("CUBINKIT_ALLOW_REFUSALS"); }

std::string times(uint64_t count) { return count == 1 ? "once" : std::to_string(count) + " times"; }

void print_summary() {
  Tally& tally = immortal<Tally>();
  std::lock_guard hold(tally.lock);
  uint64_t total = 0;
  for (auto& [message, count] : tally.counts) total += count;
  report("a kernel that a GPU would have run was refused " + times(total) +
         ", so results may be missing:");
  for (size_t listed = 0; auto& [message, count] : tally.counts)
    if (listed++ < kListed) report("  " + times(count) + ": " + message);
  if (tally.counts.size() > kListed)
    report("  and " + std::to_string(tally.counts.size() - kListed) + " more");
  if (!are_allowed()) report("this fails the run, unless --allow-refusals is given");
  tally.process = 0;
}

}  // namespace

void count_refusal(const Failure& failure) {
  Tally& tally = immortal<Tally>();
  std::lock_guard hold(tally.lock);
  if (std::exchange(tally.process, getpid()) != getpid()) {
    tally.counts.clear();
    fail_at_exit(print_summary, !are_allowed());
  }
  tally.counts[failure.message]++;
}

void Backlog::add(const Refusals& refusals, const Stream* stream) {
  if (refusals.empty()) return;
  uint64_t id = stream ? stream->id : 0;
  std::lock_guard hold(lock_);
  std::erase_if(entries_, [](const Entry& it) { return it.refused->is_reported.load(); });
  for (auto& each : refusals) {
    auto is_same = [&](const Entry& it) { return it.refused == each && it.stream == id; };
    if (std::ranges::none_of(entries_, is_same))
      entries_.push_back({each, id, stream ? stream->order : Timeline::kIndependent});
  }
  is_empty_ = false;
}

Refusals Backlog::before(const Stream* stream) {
  if (is_empty_) return {};
  std::lock_guard hold(lock_);
  std::erase_if(entries_, [](const Entry& it) { return it.refused->is_reported.load(); });
  is_empty_ = entries_.empty();
  Refusals found;
  for (const Entry& it : entries_)
    if (!stream || !it.stream || it.stream == stream->id ||
        Timeline::wait_for_each_other(it.order, stream->order))
      found.push_back(it.refused);
  return found;
}

void Backlog::clear() {
  std::lock_guard hold(lock_);
  entries_.clear();
}

void note_refusal(const Failure& failure, Stream* stream) {
  if (last_failure().quiet) return;  // the Python API raises an exception
  count_refusal(failure);
  invalidate_captures(stream);
  Context* context = stream ? &stream->context : current_context_or_null();
  if (!context || are_allowed()) return;
  // One that is pending already says the same, so a loop of launches adds nothing.
  Refusals pending = context->backlog.before(stream);
  auto is_same = [&](auto& it) { return it->failure.message == failure.message; };
  auto same = std::ranges::find_if(pending, is_same);
  Failure later = {failure.code, failure.message};
  context->backlog.add({same != pending.end() ? *same : std::make_shared<Refused>(later)}, stream);
}

void report_refusals(const Refusals& refusals) {
  const Failure* first = nullptr;
  for (auto& each : refusals)
    if (!each->is_reported.exchange(true) && !first) first = &each->failure;
  if (first) throw *first;
}

}  // namespace cubinkit
