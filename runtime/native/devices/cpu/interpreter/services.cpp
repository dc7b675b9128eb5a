// What a warp learns of its launch and of its other lanes, and what the core does for it.
#include <alloca.h>

#include <algorithm>

#include "../imports.h"
#include "../scheduler.h"
#include "warp.h"

namespace cubinkit::interpreter {
namespace {

uint32_t word_at(const void* start, int32_t offset) {
  uint32_t word;
  memcpy(&word, static_cast<const char*>(start) + offset, sizeof word);
  return word;
}

Pc fill_pair(Pc pc, Warp& warp, uint64_t value) {
  warp.fill(pc[0], value), warp.fill(pc[1], value >> 32);
  return pc + 2;
}

Pc launch_word(Pc pc, Warp& warp) {
  return warp.fill(pc[0], word_at(&warp.block->info, pc[1])), pc + 2;
}
Pc parameter(Pc pc, Warp& warp) { return warp.fill(pc[0], word_at(warp.params, pc[1])), pc + 2; }
Pc symbol(Pc pc, Warp& warp) { return fill_pair(pc, warp, warp.symbols[pc[2]]) + 1; }

Pc window(Pc pc, Warp& warp) {
  const void* start = Space(pc[2]) == Space::kShared ? warp.shared : warp.params;
  return fill_pair(pc, warp, Space(pc[2]) == Space::kLocal ? kLocalWindow : uintptr_t(start)) + 1;
}

// A single holds these quotients exactly enough.
Pc thread_id(Pc pc, Warp& warp) {
  auto& block = reinterpret_cast<const BlockExtents*>(warp.params)[-1].block;
  uint32_t axis = pc[1], first = warp.index * kWarpSize, extent = block[axis];
  float below = axis == 0 ? 1 : axis == 1 ? block[0] : block[0] * block[1];
  warp.put(pc[0], [=](int lane) {
    int32_t rows = float(int32_t(first + lane)) / below;
    return rows - int32_t(float(rows) / float(int32_t(extent))) * extent;
  });
  return pc + 2;
}

Pc lane_id(Pc pc, Warp& warp) {
  return warp.put(pc[0], [](int lane) { return lane; }), pc + 1;
}

Pc clock(Pc pc, Warp& warp) {
  return fill_pair(pc, warp, std::chrono::nanoseconds(Clock::now().time_since_epoch()).count());
}

Pc ballot(Pc pc, Warp& warp) { return warp.fill(pc[0], warp.where(pc[1])), pc + 2; }
Pc live_lanes(Pc pc, Warp& warp) { return warp.fill(pc[0], warp.state->live), pc + 1; }
Pc first(Pc pc, Warp& warp) {
  return warp.fill(pc[0], warp.row(pc[1])[*Lanes{warp.running}]), pc + 2;
}

Pc shuffle(Pc pc, Warp& warp) {
  Words values;
  memcpy(values.of, warp.row(pc[1]), sizeof values);
  const uint32_t* picks = warp.row(pc[2]);
  warp.put(pc[0], [&](int lane) { return values.of[picks[lane] % kWarpSize]; });
  return pc + 3;
}

Pc fence(Pc pc, Warp&) { return __atomic_thread_fence(__ATOMIC_SEQ_CST), pc; }

Pc exchange(Pc pc, Warp& warp) {
  Lists it(pc);
  Row rows[3];
  gather_exchange(warp, rows, it.sources);
  exchange_at_once(rows, Exchange(it.numbers[0]), warp.running);
  spread_row(warp, rows[0], it.results);
  return it.end();
}

// Calls a function of the core with a row for each argument, and takes its results from those.
template <class F>
Pc with_rows(Pc pc, Warp& warp, F call) {
  constexpr size_t kLeastRows = 5;
  Lists it(pc);
  Row* rows = static_cast<Row*>(
      alloca(sizeof(Row) * std::max({it.sources.size(), it.results.size(), kLeastRows})));
  auto each_value = [&](std::span<const uint32_t> operands, size_t wide, auto move) {
    for (size_t index = 0, count; !operands.empty(); index++, operands = operands.subspan(count))
      count = index < wide ? 2 : 1, move(warp, rows[index], operands.first(count));
  };
  each_value(it.sources, it.numbers[0], gather_row);
  call(rows, it.numbers.subspan(2));
  each_value(it.results, it.numbers[1], spread_row);
  return it.end();
}

template <class F>
void find(F*& function, const std::string& name) {
  function = reinterpret_cast<F*>(find_import("ck." + name));
}

struct Functions {
  Functions() {
    for (size_t index = 0; index < std::size(services); index++)
      find(services[index], std::string("service.") + kServiceNames[index]);
    const char* operations[] = {"ffma", "fdiv", "fsqrt"};
    for (int index = 0; index < 3; index++)
      for (size_t mode = 1; mode < std::size(kRoundingNames); mode++)
        find(directed[index][mode],
             std::string("directed.") + operations[index] + "." + kRoundingNames[mode]);
    find(host_call, "host_call");
  }
  void (*services[std::size(kServiceNames)])(Row*, const uint32_t*, const char*, uint32_t,
                                             uint32_t);
  void (*directed[3][std::size(kRoundingNames)])(Row*, uint32_t);
  void (*host_call)(Row*, char*, int, uint32_t);
};

Pc service(Pc pc, Warp& warp) {
  return with_rows(pc, warp, [&](Row* rows, std::span<const uint32_t> numbers) {
    immortal<Functions>().services[numbers[0]](rows, numbers.data() + 1, warp.shared, warp.running,
                                               warp.index * kWarpSize);
  });
}

Pc host_call(Pc pc, Warp& warp) {
  return with_rows(pc, warp, [&](Row* rows, auto) {
    immortal<Functions>().host_call(rows, warp.local, kWarpSize, warp.running);
  });
}

Pc directed(Pc pc, Warp& warp) {
  return with_rows(pc, warp, [&](Row* rows, std::span<const uint32_t> numbers) {
    immortal<Functions>().directed[numbers[0]][numbers[1]](rows, warp.running);
  });
}

}  // namespace

void add_services(Handlers& handlers) {
  using enum Opcode;
  handlers.add<launch_word>(kLaunchWord), handlers.add<parameter>(kParameter);
  handlers.add<symbol>(kSymbol), handlers.add<window>(kWindow);
  handlers.add<thread_id>(kThreadId), handlers.add<lane_id>(kLaneId);
  handlers.add<ballot>(kBallot), handlers.add<live_lanes>(kLiveLanes);
  handlers.add<first>(kFirst), handlers.add<shuffle>(kShuffle);
  handlers.add(kClock, clock), handlers.add(kFence, fence), handlers.add(kExchange, exchange);
  handlers.add(kService, service), handlers.add(kHostCall, host_call);
  handlers.add(kDirected, directed);
}

}  // namespace cubinkit::interpreter
