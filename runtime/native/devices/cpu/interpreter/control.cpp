// Branches, waits, and the sweep over a block's warps.
#include <algorithm>

#include "../fault.h"
#include "../scheduler.h"
#include "program.h"
#include "warp.h"

namespace cubinkit::interpreter {
namespace {

// A loop that is not likely to be waiting offers to give way once in so many turns.
constexpr uint32_t kRarely = 256;

void execute(Pc pc, Warp& warp);

void park(Warp& warp, Pc pc, uint32_t lanes) {
  if (!lanes) return;
  int at = warp.parked_count;
  while (at > warp.floor && warp.parked[at - 1].pc < pc) at--;
  if (at > warp.floor && warp.parked[at - 1].pc == pc)
    return void(warp.parked[at - 1].lanes |= lanes);
  for (int from = warp.parked_count++; from > at; from--) warp.parked[from] = warp.parked[from - 1];
  warp.parked[at] = {pc, lanes};
}

// Goes on with the lanes at the earliest place.
Pc next(Pc, Warp& warp) {
  if (warp.parked_count == warp.floor) return nullptr;
  auto [pc, lanes] = warp.parked[--warp.parked_count];
  warp.run(lanes);
  return pc;
}

Pc go(Warp& warp, uint32_t target) {
  Pc pc = warp.code + target;
  if (warp.parked_count == warp.floor || pc < warp.parked[warp.parked_count - 1].pc) return pc;
  return park(warp, pc, warp.running), next(pc, warp);
}

Pc jump(Pc pc, Warp& warp) { return go(warp, pc[0]); }

Pc branch(Pc pc, Warp& warp) {
  uint32_t taken = warp.where(pc[0]);
  if (!taken || taken == warp.running) return go(warp, pc[taken ? 1 : 2]);
  park(warp, warp.code + pc[1], taken), park(warp, warp.code + pc[2], warp.running & ~taken);
  return next(pc, warp);
}

// The targets come first, with the default last, and then the cases.
Pc switch_to_case(Pc pc, Warp& warp) {
  Lists it(pc);
  std::span cases = it.numbers.last(it.numbers.size() / 2);
  const uint32_t* selectors = warp.row(it.sources[0]);
  for (uint32_t rest = warp.running, alike; rest; rest &= ~alike) {
    uint32_t selector = selectors[*Lanes{rest}];
    alike = 0;
    for (int lane = 0; lane < kWarpSize; lane++)
      alike |= selectors[lane] == selector ? Warp::kBits.of[lane] : 0;
    park(warp, warp.code + it.numbers[std::ranges::find(cases, selector) - cases.begin()],
         alike & rest);
  }
  return next(pc, warp);
}

Pc repeat(Pc pc, Warp& warp) {
  if (warp.block->is_stopped.load(std::memory_order_relaxed))
    abort_kernel(CUDA_ERROR_LAUNCH_FAILED, "stopped");
  return warp.code + pc[0];
}

// A callee never waits, so all of its lanes come back.
Pc call(Pc pc, Warp& warp) {
  uint32_t lanes = warp.running;
  int floor = std::exchange(warp.floor, warp.parked_count);
  execute(warp.code + pc[0], warp);
  warp.floor = floor, warp.run(lanes);
  return pc + 1;
}

Pc exit(Pc pc, Warp& warp) { return warp.state->live &= ~warp.running, next(pc, warp); }
Pc end_in_trap(Pc pc, Warp&) { trap(Trap(pc[0]), pc[1]); }

Pc rarely(Pc pc, Warp&) {
  [[gnu::tls_model("initial-exec")]] static thread_local uint32_t turns;
  return ++turns % kRarely ? Lists(pc + 1).end() : pc;
}

Pc wait(Pc pc, Warp& warp) {
  Lists it(pc);
  auto kind = Wait(it.numbers[0]);
  uint32_t first = it.numbers[1], second = it.numbers[2], votes = 0;
  Row rows[3];
  if (kind == Wait::kReconverge && !warp.state->waiting) return it.end();
  if (kind == Wait::kExchange) gather_exchange(warp, rows, it.sources);
  if (kind == Wait::kWarpSync) gather_row(warp, rows[0], it.sources);
  if (kind == Wait::kBarrier || kind == Wait::kArrive) {
    int lane = *Lanes{warp.running};
    first = warp.row(it.sources[0])[lane], second = warp.row(it.sources[1])[lane];
    votes = warp.where(it.sources[2]);
  }
  bool stops = warp.block->scheduler.wait(warp.index, warp.running, it.end() - warp.code, kind,
                                          first, second, votes, rows);
  return stops ? next(pc, warp) : it.end();
}

Pc exchanged(Pc pc, Warp& warp) {
  const uint32_t* results = warp.block->scheduler.exchanged(warp.index);
  return warp.put(pc[0], [&](int lane) { return results[lane]; }), pc + 1;
}

Pc votes(Pc pc, Warp& warp) { return warp.fill(pc[0], warp.state->votes), pc + 1; }

struct AllHandlers : Handlers {
  AllHandlers() {
    using enum Opcode;
    add_arithmetic(*this), add_accesses(*this), add_services(*this);
    add<jump>(kJump), add<branch>(kBranch), add<switch_to_case>(kSwitch), add<next>(kReturn);
    add<exit>(kExit), add<exchanged>(kExchanged), add<votes>(kVotes);
    add(kRepeat, repeat), add(kCall, call), add(kTrap, end_in_trap), add(kRarely, rarely);
    add(kWait, wait);
  }
};

void execute(Pc pc, Warp& warp) {
  const Handler* table = immortal<AllHandlers>().table;
  while (pc) pc = table[*pc](pc + 1, warp);
}

}  // namespace

uint32_t sweep(const LaunchInfo* info, const void* params, char* shared, char* locals,
               WarpState* states, char* frames) {
  RunningBlock block = running_block();
  auto& run = *static_cast<const Run*>(block.grid.code.context);
  Warp warp;
  warp.bases[int(Tag::kConstant)] = uintptr_t(run.program.constants()) - int(Tag::kConstant);
  warp.bases[int(Tag::kParameter)] = uintptr_t(run.parameters.data()) - int(Tag::kParameter);
  warp.code = run.program.code(), warp.block = &block;
  warp.params = static_cast<const char*>(params), warp.shared = shared;
  warp.permitted[0] = warp.permitted[1] = {};
  for (warp.index = 0; warp.index * kWarpSize < int(block.grid.threads); warp.index++) {
    warp.state = &states[warp.index];
    if (!warp.state->running) continue;
    warp.bases[int(Tag::kCell)] = uintptr_t(frames) + warp.index * block.grid.frame_size;
    warp.local = locals + warp.index * info->local_stride;
    warp.parked_count = warp.floor = 0;
    warp.run(std::exchange(warp.state->running, 0));
    execute(warp.code + warp.state->resume, warp);
  }
  return 0;
}

}  // namespace cubinkit::interpreter
