#include "ordering.h"

#include <algorithm>
#include <mutex>

namespace cubinkit {
namespace {

struct Host {
  std::mutex lock;  // for every clock
  Progress known;
};

void join(Progress& target, const Progress& other) {
  for (auto [stream, count] : other) target[stream] = std::max(target[stream], count);
}

// This keeps the clocks short, however many streams there have been.
void drop_known(Progress& progress) {
  std::erase_if(progress, [](auto& each) {
    return Stamp{each.first, each.second}.is_in(immortal<Host>().known);
  });
}

}  // namespace

Progress StreamOrder::advance(const Progress& after) {
  if (!are_streams_checked()) return {};
  std::lock_guard hold(immortal<Host>().lock);
  join(end, after), join(end, context.awaited);
  for (auto other : {Timeline::kLegacy, Timeline::kBlocking})
    if (Timeline::wait_for_each_other(kind, other)) join(end, context.ends[other]);
  end[id] = ++count;
  join(context.ends[kind], end);
  drop_known(end), drop_known(context.ends[kind]);
  return end;
}

Progress end_of(const ContextOrder& context) {
  if (!are_streams_checked()) return {};
  std::lock_guard hold(immortal<Host>().lock);
  Progress all;
  for (const Progress& each : context.ends) join(all, each);
  return all;
}

void await_in_all_streams(ContextOrder& context, const Progress& progress) {
  std::lock_guard hold(immortal<Host>().lock);
  join(context.awaited, progress), drop_known(context.awaited);
}

void add_to_known(const Progress& progress) {
  std::lock_guard hold(immortal<Host>().lock);
  join(immortal<Host>().known, progress);
}

bool is_known(Stamp stamp) {
  std::lock_guard hold(immortal<Host>().lock);
  return stamp.is_in(immortal<Host>().known);
}

}  // namespace cubinkit
