// Branches, waits, and the sweep over a block's warps.
#include <algorithm>

#include "../fault.h"
#include "../scheduler.h"
#include "functions.h"
#include "warp.h"

namespace cubinkit::interpreter {
namespace {

// A loop that is not likely to be waiting offers to give way once in so many turns.
constexpr uint32_t kRarely = 256;

void execute(Pc pc, Warp& warp);

const Run& run_of(const Warp& warp) {
  return *static_cast<const Run*>(warp.block->grid.code.context);
}

void park(Warp& warp, Place place, uint32_t lanes) {
  if (!lanes) return;
  int at = warp.parked_count;
  while (at > warp.floor && warp.parked[at - 1].place < place) at--;
  if (at > warp.floor && warp.parked[at - 1].place == place)
    return void(warp.parked[at - 1].lanes |= lanes);
  for (int from = warp.parked_count++; from > at; from--) warp.parked[from] = warp.parked[from - 1];
  warp.parked[at] = {place, lanes};
}

Pc resume(Warp& warp, Place place, uint32_t lanes) {
  if (place - warp.start >= kOneFunction) run_of(warp).enter(warp, place);
  warp.run(lanes);
  return warp.code + uint32_t(place);
}

// Goes on with the lanes at the earliest place.
Pc next(Pc, Warp& warp) {
  if (warp.parked_count == warp.floor) return nullptr;
  auto [place, lanes] = warp.parked[--warp.parked_count];
  return resume(warp, place, lanes);
}

Pc go(Warp& warp, uint32_t target) {
  Place place = warp.start + target;
  if (warp.parked_count == warp.floor || place < warp.parked[warp.parked_count - 1].place)
    return warp.code + target;
  return park(warp, place, warp.running), next(nullptr, warp);
}

Pc jump(Pc pc, Warp& warp) { return go(warp, pc[0]); }

Pc branch(Pc pc, Warp& warp) {
  uint32_t taken = warp.where(pc[0]);
  if (!taken || taken == warp.running) return go(warp, pc[taken ? 1 : 2]);
  park(warp, warp.start + pc[1], taken), park(warp, warp.start + pc[2], warp.running & ~taken);
  return next(pc, warp);
}

// Parks each running lane at the place that its word of a row leads to.
template <class F>
Pc part_by(Warp& warp, uint32_t operand, F place_for) {
  const uint32_t* selectors = warp.row(operand);
  for (uint32_t rest = warp.running, alike; rest; rest &= ~alike) {
    uint32_t selector = selectors[*Lanes{rest}];
    alike = 0;
    for (int lane = 0; lane < kWarpSize; lane++)
      alike |= selectors[lane] == selector ? Warp::kBits.of[lane] : 0;
    park(warp, place_for(selector), alike & rest);
  }
  return next(nullptr, warp);
}

// The targets come first, with the default last, and then the cases.
Pc switch_to_case(Pc pc, Warp& warp) {
  Lists it(pc);
  std::span cases = it.numbers.last(it.numbers.size() / 2);
  return part_by(warp, it.sources[0], [&](uint32_t selector) {
    return warp.start + it.numbers[std::ranges::find(cases, selector) - cases.begin()];
  });
}

Place entry_of(Functions& functions, uint32_t address) {
  thread_local Failure failure;
  try {
    return functions.entry(address);
  } catch (const Failure& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = {CUDA_ERROR_OUT_OF_MEMORY, "there is no memory for a function's code"};
  }
  abort_kernel(failure.code, failure.message.c_str());
}

Place depth_of(const Warp& warp) { return warp.start - warp.start % kOneCall; }

// The return address is in the registers, so nothing is kept but the depth.
Pc call_at(Warp& warp, uint32_t addresses) {
  if (!depth_of(warp)) abort_kernel(CUDA_ERROR_HARDWARE_STACK_ERROR, "calls are nested too deeply");
  return part_by(warp, addresses, [&](uint32_t address) {
    return depth_of(warp) - kOneCall + entry_of(run_of(warp).functions, address);
  });
}

Pc far_call(Pc pc, Warp& warp) { return call_at(warp, Lists(pc).sources[0]); }

constexpr uint32_t operand_for(uint32_t cell) { return cell * sizeof(Words); }

Pc call_from_native(Warp& warp, uint32_t point, uint32_t lanes) {
  run_of(warp).enter(warp, kKernelStart), warp.run(lanes);
  warp.fill(operand_for(kFarPointCell), point);
  return call_at(warp, operand_for(kFarTargetCell));
}

Pc return_to_native(Pc pc, Warp& warp) {
  const uint32_t* addresses = warp.row(Lists(pc).sources[0]);
  for (int lane : Lanes{warp.running}) {
    if (addresses[lane] != warp.row(operand_for(kFarReturnCell))[lane])
      abort_kernel(CUDA_ERROR_INVALID_PC, "a return to an unknown place,", addresses[lane]);
    Place point = kKernelStart + warp.row(operand_for(kFarPointCell))[lane];
    warp.block->scheduler.go_on_at(warp.index, 1u << lane, point);
  }
  return next(pc, warp);
}

Pc far_return(Pc pc, Warp& warp) {
  if (run_of(warp).native_kernel && depth_of(warp) + kOneCall == kKernelStart)
    return return_to_native(pc, warp);
  return part_by(warp, Lists(pc).sources[0], [&](uint32_t address) {
    std::optional site = run_of(warp).functions.return_site(address);
    if (!site || depth_of(warp) == kKernelStart)
      abort_kernel(CUDA_ERROR_INVALID_PC, "a return to an unknown place,", address);
    return depth_of(warp) + kOneCall + *site;
  });
}

Pc repeat(Pc pc, Warp& warp) {
  if (warp.block->is_stopped.load(std::memory_order_relaxed))
    abort_kernel(CUDA_ERROR_LAUNCH_FAILED, "stopped");
  return warp.code + pc[0];
}

// A callee that is not far never waits, so all of its lanes come back.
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
  bool stops =
      warp.block->scheduler.wait(warp.index, warp.running, warp.start + (it.end() - warp.code),
                                 kind, first, second, votes, rows);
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
    add(kWait, wait), add(kFarCall, far_call), add(kFarReturn, far_return);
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
  Warp warp;
  warp.block = &block, run_of(warp).enter(warp, kKernelStart);
  warp.params = static_cast<const char*>(params), warp.shared = shared;
  warp.permitted[0] = warp.permitted[1] = {};
  Entry native_kernel = run_of(warp).native_kernel;
  for (warp.index = 0; warp.index * kWarpSize < int(block.grid.threads); warp.index++) {
    warp.state = &states[warp.index];
    if (!warp.state->running) continue;
    uint32_t lanes = warp.state->running, point = warp.state->resume;
    Place place = point ? block.scheduler.point(warp.index, *Lanes{lanes}) : kKernelStart;
    if (native_kernel && place >= kKernelStart && !(point & kCalling)) continue;
    warp.local = locals + warp.index * info->local_stride;
    warp.bases[int(Tag::kCell)] = native_kernel
                                      ? uintptr_t(warp.local) + size_t(info->local_size) * kWarpSize
                                      : uintptr_t(frames) + warp.index * block.grid.frame_size;
    warp.parked_count = warp.floor = warp.state->running = 0;
    execute(point & kCalling ? call_from_native(warp, point ^ kCalling, lanes)
                             : resume(warp, place, lanes),
            warp);
  }
  return native_kernel ? native_kernel(info, params, shared, locals, states, frames) : 0;
}

}  // namespace cubinkit::interpreter
