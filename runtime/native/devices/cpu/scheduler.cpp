#include "scheduler.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "fault.h"

namespace cubinkit {
namespace {

// One yield in eight gives way. Steps of the golden ratio have no period, so of the several in a
// loop and its callees, each gets its share.
constexpr uint32_t kGoldenStep = 0x9e3779b9, kGivingWay = 1u << 29;
// Lanes at a point of reconvergence give spinning lanes this many turns to join them.
constexpr uint32_t kPatience = 4;

template <class T>
uint32_t holding(const T* values, uint32_t lanes, T wanted) {
  uint32_t found = 0;
  for (int lane : Lanes{lanes}) found |= uint32_t(values[lane] == wanted) << lane;
  return found;
}

// In the order of `EXCHANGES` in `ir/ops.py`.
using enum Exchange;

uint32_t exchange(Exchange operation, int lane, uint32_t members, uint32_t source,
                  const uint64_t* values) {
  if (operation == kShuffle) return values[source % kWarpSize];
  uint32_t result = operation < kAdd ? 0 : values[lane];
  for (int other : Lanes{operation < kAdd ? members : members & ~(1u << lane)}) {
    uint32_t value = values[other];
    switch (operation) {
      case kBallot: result |= uint32_t(value != 0) << other; break;
      case kMatch: result |= uint32_t(values[other] == values[lane]) << other; break;
      case kAdd: result += value; break;
      case kAnd: result &= value; break;
      case kOr: result |= value; break;
      case kXor: result ^= value; break;
      case kSmin: result = std::min<int32_t>(result, value); break;
      case kSmax: result = std::max<int32_t>(result, value); break;
      case kUmin: result = std::min(result, value); break;
      default: result = std::max(result, value);
    }
  }
  return result;
}

}  // namespace

void exchange_at_once(Row* rows, Exchange operation, uint32_t lanes) {
  for (int lane : Lanes{lanes}) {
    uint32_t& word = rows[0].words[lane];
    word =
        exchange(operation, lane, (word | 1u << lane) & lanes, rows[1].words[lane], rows[2].longs);
  }
}

void Scheduler::start(WarpState* states, int count, Observer* observer) {
  states_ = states;
  count_ = count;
  observer_ = observer;
  for (int warp = 0; warp < count; warp++) memset(&warps_[warp], 0, offsetof(Warp, points));
  memset(barriers_, 0, sizeof barriers_);
}

bool Scheduler::wait(int index, uint32_t lanes, uint64_t point, Wait kind, uint32_t first,
                     uint32_t second, uint32_t votes, const Row* rows) {
  Warp& warp = warps_[index];
  const uint32_t* masks = rows->words;
  switch (kind) {
    case Wait::kYield:
      // `second` says that it is a pause, which always gives way.
      if (!second && (warp.spins += kGoldenStep) >= kGivingWay) return false;
      warp.yielded |= lanes;
      warp.holding_back = (warp.holding_back & ~lanes) | (first ? 0 : lanes);
      break;
    case Wait::kReconverge: warp.reconverging |= lanes; break;
    case Wait::kFarCall: return go_on_at(index, lanes, point | kCalling), true;
    case Wait::kClusterArrive: warp.arrived_for_cluster |= lanes; return false;
    case Wait::kClusterWait:
      if (!(warp.arrived_for_cluster & lanes)) return false;
      warp.at_cluster |= lanes;
      break;
    case Wait::kExchange:
      for (int lane : Lanes{lanes}) {
        warp.masks[lane] = masks[lane], warp.operations[lane] = first;
        warp.sources[lane] = rows[1].words[lane], warp.values[lane] = rows[2].longs[lane];
      }
      if (uint32_t wanted = masks[*Lanes{lanes}];
          (wanted & states_[index].live) == lanes && holding(masks, lanes, wanted) == lanes) {
        for (int lane : Lanes{lanes})
          warp.results[lane] =
              exchange(Exchange(first), lane, lanes, warp.sources[lane], warp.values);
        return false;
      }
      warp.syncing |= lanes, warp.exchanging |= lanes;
      warp.together &= ~lanes, warp.exclusive &= ~lanes;
      break;
    case Wait::kWarpSync: {
      uint32_t wanted = 0;
      for (int lane : Lanes{lanes}) wanted |= warp.masks[lane] = masks[lane];
      bool all_here = !(wanted & states_[index].live & ~lanes);
      if (all_here && (!second || holding(masks, lanes, wanted) == lanes)) return false;
      warp.syncing |= lanes;
      warp.together = (warp.together & ~lanes) | (first ? lanes : 0);
      warp.exclusive = (warp.exclusive & ~lanes) | (second ? lanes : 0);
      break;
    }
    case Wait::kBarrier:
    case Wait::kArrive: {
      int number = first % kBarriers;
      Barrier& barrier = barriers_[number];
      barrier.in_use = true;
      barrier.arrived[index] |= lanes;
      barrier.threads = second;
      barrier.votes += __builtin_popcount(votes);
      if (kind == Wait::kBarrier) warp.at_barrier[number] |= lanes;
      if (second) release_barrier(number);
      if (kind == Wait::kArrive) return false;
      break;
    }
  }
  for (int lane : Lanes{lanes}) warp.points[lane] = point;
  states_[index].waiting |= lanes;
  return true;
}

void Scheduler::go_on_at(int index, uint32_t lanes, uint64_t point) {
  for (int lane : Lanes{lanes}) warps_[index].points[lane] = point;
  warps_[index].ready |= lanes, states_[index].waiting |= lanes;
}

// A warp has arrived once all its live lanes have, and then counts as a whole one.
void Scheduler::release_barrier(int number) {
  Barrier& barrier = barriers_[number];
  uint32_t complete = 0, alive = 0;
  for (int warp = 0; warp < count_; warp++) {
    alive |= uint32_t(states_[warp].live != 0) << warp;
    complete |= uint32_t(barrier.arrived[warp] && !(states_[warp].live & ~barrier.arrived[warp]))
                << warp;
  }
  uint32_t arrived = __builtin_popcount(complete) * kWarpSize;
  if (barrier.threads ? arrived < barrier.threads : (alive & ~complete) != 0) return;
  if (observer_) observer_->pass_barrier(number, complete, !barrier.threads);
  barrier.in_use = false;
  for (int warp = 0; warp < count_; warp++) {
    if (complete >> warp & 1) {
      barrier.arrived[warp] = 0;
      if (warps_[warp].at_barrier[number]) states_[warp].votes = barrier.votes;
      warps_[warp].ready |= std::exchange(warps_[warp].at_barrier[number], 0);
    }
    barrier.in_use |= barrier.arrived[warp] != 0;
  }
  barrier.votes = 0;
}

void Scheduler::release_syncs(int index) {
  Warp& warp = warps_[index];
  for (int lane : Lanes{warp.syncing}) {
    uint32_t members = (warp.masks[lane] | 1u << lane) & states_[index].live;
    if (holding(warp.masks, members & warp.syncing, warp.masks[lane]) != members) continue;
    if (members & warp.together && holding(warp.points, members, warp.points[lane]) != members)
      abort_kernel(CUDA_ERROR_NOT_SUPPORTED,
                   "lanes meet at a warp operation from different calls, which is not supported");
    for (int each : Lanes{members & warp.exchanging})
      warp.results[each] =
          exchange(Exchange(warp.operations[each]), each, members, warp.sources[each], warp.values);
    warp.syncing &= ~members, warp.exchanging &= ~members;
    warp.ready |= members;
    if (members & warp.exclusive) return;
  }
}

bool Scheduler::has_arrived_for_cluster() const {
  for (int warp = 0; warp < count_; warp++)
    if (states_[warp].live & ~warps_[warp].arrived_for_cluster) return false;
  return true;
}

void Scheduler::release_for_cluster() {
  if (observer_) observer_->pass_cluster_barrier();
  for (int warp = 0; warp < count_; warp++) {
    warps_[warp].arrived_for_cluster = 0;
    warps_[warp].ready |= std::exchange(warps_[warp].at_cluster, 0);
  }
}

// The lanes that go on together: those of one set that wait at one point.
uint32_t Scheduler::pick(int index, bool& any_spinning) {
  Warp& warp = warps_[index];
  if (!warp.ready) release_syncs(index);
  bool spin =
      !warp.ready && warp.yielded &&
      (!warp.reconverging || warp.yielded & warp.holding_back || ++warp.patience % kPatience);
  uint32_t& lanes = warp.ready ? warp.ready : spin ? warp.yielded : warp.reconverging;
  if (!lanes) return 0;
  int chosen = *Lanes{lanes};
  if (spin) {
    do warp.turn = (warp.turn + 1) % kWarpSize;
    while (!(lanes >> warp.turn & 1));
    chosen = warp.turn, any_spinning = true;
  } else {
    for (int lane : Lanes{lanes})
      if (warp.points[lane] < warp.points[chosen]) chosen = lane;
  }
  uint32_t group = holding(warp.points, lanes, warp.points[chosen]);
  lanes &= ~group;
  return group;
}

Scheduler::Progress Scheduler::plan() {
  for (int number = 0; number < kBarriers; number++)
    if (barriers_[number].in_use) release_barrier(number);
  bool any_waiting = false, any_running = false, any_spinning = false;
  for (int warp = 0; warp < count_; warp++) {
    WarpState& state = states_[warp];
    if (!state.waiting) continue;
    any_waiting = true;
    if ((state.running = pick(warp, any_spinning))) {
      any_running = true;
      state.waiting &= ~state.running;
      state.resume = warps_[warp].points[*Lanes{state.running}];
    }
  }
  if (!any_waiting) return Progress::kFinished;
  if (!any_running) return Progress::kBlocked;
  return any_spinning ? Progress::kSpinning : Progress::kWorking;
}

}  // namespace cubinkit
