// A warp as the interpreter runs it. `Opcode` in the contract describes the code.
#pragma once
#include <array>
#include <cstring>

#include "../grid.h"
#include "../scheduler.h"

// Each turn of the loop that follows is for one lane, and touches no other lane's words.
#ifdef __clang__
#define EACH_LANE(lane) \
  _Pragma("clang loop vectorize(assume_safety)") for (int lane = 0; lane < kWarpSize; lane++)
#else
#define EACH_LANE(lane) _Pragma("GCC ivdep") for (int lane = 0; lane < kWarpSize; lane++)
#endif

namespace cubinkit::interpreter {

using Pc = const uint32_t*;
struct alignas(64) Words {
  uint32_t of[kWarpSize];
};

// An operand is the offset of a row, with the `Tag` of a cell, a constant or a parameter added.
constexpr uint32_t kTagMask = 3;
// One access moves at most so many.
constexpr int kMaxWords = 4;
// The first constant is all ones, which is the guard of most accesses.
constexpr uint32_t kTrue = uint32_t(Tag::kConstant);

// A warp runs the lanes at the lowest place. From the top, that has 16 bits that count down with
// the depth of far calls, 16 for the number of the function, and the offset in its code.
using Place = uint64_t;
constexpr Place kOneFunction = 1ull << 32, kOneCall = 1ull << 48;
static_assert(kKernelStart == -kOneCall);

struct Warp {
  // Lanes that have parted from the running ones, and go on at some later place.
  struct Parked {
    Place place;
    uint32_t lanes;
  };

  const uint32_t* row(uint32_t operand) const {
    return reinterpret_cast<const uint32_t*>(bases[operand & kTagMask] + operand);
  }
  uint32_t* cell(uint32_t operand) const { return reinterpret_cast<uint32_t*>(bases[0] + operand); }

  // A result is made in `output`, and then `commit` leaves the lanes that sit out as they were.
  uint32_t* output(uint32_t operand, int index = 0) {
    return is_partial ? spare[index].of : cell(operand);
  }
  void commit(uint32_t operand, int index = 0) {
    if (is_partial) blend(operand, spare[index].of);
  }
  void blend(uint32_t operand, const uint32_t* values) {
    uint32_t* to = cell(operand);
    EACH_LANE(lane) to[lane] = (values[lane] & flags.of[lane]) | (to[lane] & ~flags.of[lane]);
  }
  template <class F>
  void put(uint32_t operand, F value) {
    uint32_t* to = output(operand);
    EACH_LANE(lane) to[lane] = value(lane);
    commit(operand);
  }
  void fill(uint32_t operand, uint32_t value) {
    put(operand, [=](int) { return value; });
  }

  // The running lanes in which a condition holds.
  uint32_t where(uint32_t operand) const {
    if (operand == kTrue) return running;
    const uint32_t* holds = row(operand);
    uint32_t lanes = 0;
    for (int lane = 0; lane < kWarpSize; lane++) lanes |= holds[lane] & kBits.of[lane];
    return lanes & running;
  }
  void run(uint32_t lanes) {
    running = lanes, is_partial = lanes != ~0u;
    if (is_partial) EACH_LANE(lane) flags.of[lane] = lanes & kBits.of[lane] ? ~0u : 0;
  }

  static constexpr Words kBits = [] {
    Words bits = {};
    for (int lane = 0; lane < kWarpSize; lane++) bits.of[lane] = 1u << lane;
    return bits;
  }();

  Words flags, spare[kMaxWords];
  uintptr_t bases[kTagMask + 1];  // each less its tag
  uint32_t running;
  bool is_partial;
  // The earliest is last. A callee sees none below `floor`.
  Parked parked[2 * kWarpSize];
  int parked_count, floor;

  // Those of the function that is running.
  Place start;
  Pc code;
  const uint64_t* symbols;

  int index;  // in its block
  WarpState* state;
  const RunningBlock* block;
  const char* params;
  char *shared, *local;
  std::array<Range, 4> permitted[2];  // where the last reads and the last writes were
};

// It is given the place after the operation's word, and gives the next, or null if no lane is left.
using Handler = Pc (*)(Pc, Warp&);

// The three lists of an instruction that has counts.
struct Lists {
  explicit Lists(Pc pc)
      : results(pc + 3, pc[0]),
        sources(results.data() + pc[0], pc[1]),
        numbers(sources.data() + pc[1], pc[2]) {}
  Pc end() const { return numbers.data() + numbers.size(); }
  const std::span<const uint32_t> results, sources, numbers;
};

// Between one or two of the interpreter's rows, and the form in which the core's functions have
// them.
inline void gather_row(const Warp& warp, Row& row, std::span<const uint32_t> operands) {
  const uint32_t *low = warp.row(operands.front()), *high = warp.row(operands.back());
  if (operands.size() == 1) memcpy(row.words, low, sizeof row.words);
  else EACH_LANE(lane) row.longs[lane] = uint64_t(high[lane]) << 32 | low[lane];
}
inline void spread_row(Warp& warp, const Row& row, std::span<const uint32_t> operands) {
  if (operands.size() == 1) return warp.put(operands[0], [&](int lane) { return row.words[lane]; });
  for (int half : {0, 1})
    warp.put(operands[half], [&](int lane) { return uint32_t(row.longs[lane] >> 32 * half); });
}

// The masks, the source lanes and the values, as the scheduler takes them.
inline void gather_exchange(const Warp& warp, Row* rows, std::span<const uint32_t> operands) {
  gather_row(warp, rows[0], operands.first(1)), gather_row(warp, rows[1], operands.subspan(1, 1));
  gather_row(warp, rows[2], operands.subspan(2));
}

class Handlers {
 public:
  static constexpr int kNumbers = 4;

  template <Handler kHandler>
  void add(Opcode operation, Number number = Number::kI32) {
    Handler& it = table[int(operation) * kNumbers + int(number)] = portable<kHandler>;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) it = with_avx2<kHandler>;
#endif
    (void)it;
  }
  // For what gains nothing from wider vectors.
  void add(Opcode operation, Handler handler) { table[int(operation) * kNumbers] = handler; }

  Handler table[(int(Opcode::kSwitch) + 1) * kNumbers] = {};

 private:
  template <Handler kHandler>
  [[gnu::flatten]] static Pc portable(Pc pc, Warp& warp) {
    return kHandler(pc, warp);
  }
#ifdef __x86_64__
  template <Handler kHandler>
  [[gnu::target("avx2,fma"), gnu::flatten]] static Pc with_avx2(Pc pc, Warp& warp) {
    return kHandler(pc, warp);
  }
#endif
};

void add_arithmetic(Handlers&);
void add_accesses(Handlers&);
void add_services(Handlers&);

}  // namespace cubinkit::interpreter
