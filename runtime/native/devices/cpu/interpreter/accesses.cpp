// Loads, stores and atomics, with the faults that guards give in native code.
#include <algorithm>
#include <bit>
#include <tuple>

#include "../fault.h"
#include "../imports.h"
#include "../multicast.h"
#include "warp.h"

namespace cubinkit::interpreter {
namespace {

// In local memory the lanes' words lie side by side.
constexpr int64_t kLocalStep = sizeof(Words);

struct Access : Lists {
  Access(Pc pc, Warp& warp)
      : Lists(pc),
        warp(warp),
        space(Space(numbers[0])),
        size(numbers[2]),
        lanes(warp.where(sources[2])),
        low(warp.row(sources[0])),
        high(warp.row(sources[1])) {}

  uint64_t address(int lane) const { return uint64_t(high[lane]) << 32 | low[lane]; }
  bool is_offset() const { return space <= Space::kParam; }

  void require_aligned() const {
    uint32_t any = 0, rest = (size & -size) - 1;
    for (int lane = 0; lane < kWarpSize; lane++)
      any |= lanes & Warp::kBits.of[lane] ? low[lane] : 0;
    if (!(any & rest) || space == Space::kParam || space == Space::kConst) return;
    for (int lane : Lanes{lanes}) {
      if (!(low[lane] & rest)) continue;
      if (is_offset()) bad_offset(low[lane], size, false);
      abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address", address(lane));
    }
  }

  void find_shared() {
    const LaunchInfo& info = warp.block->info;
    bool in_cluster = info.cluster_dim[0] * info.cluster_dim[1] * info.cluster_dim[2] > 1;
    uint32_t own = in_cluster ? (1 << kRankShift) - 1 : ~0u, most = 0, offsets[kWarpSize];
    for (int lane = 0; lane < kWarpSize; lane++) {
      offsets[lane] = lanes & Warp::kBits.of[lane] ? low[lane] & own : 0;
      most = most < offsets[lane] ? offsets[lane] : most;
    }
    if (uint64_t(most) + size > info.shared_limit) bad_offset(most, size, true);
    for (int lane = 0; lane < kWarpSize; lane++) places[lane] = warp.shared + offsets[lane];
  }

  char* local_place(int lane) const {
    int32_t offset = low[lane];
    return warp.local + (offset >> 2) * kLocalStep + 4 * lane + (offset & 3);
  }

  void find_anywhere(bool writes) {
    auto& known = warp.permitted[writes];
    for (int lane : Lanes{lanes}) {
      uint64_t at = address(lane);
      places[lane] = reinterpret_cast<char*>(at);
      if (at >> 32 == kLocalWindow >> 32 && space == Space::kGeneric)
        places[lane] = local_place(lane), in_local |= 1u << lane;
      else if (!contains(known[0], at) && space != Space::kConst)
        std::shift_right(known.begin(), known.end(), 1),
            known[0] = permit_for(*warp.block, at, writes).range;
    }
  }

  // Carries out the writes to multicast addresses, whose lanes then take no more part.
  [[gnu::cold, gnu::noinline]] void divert(Update operation) {
    if (is_offset() || size > sizeof(uint32_t) * kMaxWords) return;
    Row rows[2 + kMaxWords];
    gather_row(warp, rows[0], sources.first(2));
    for (uint32_t at = 0; 4 * at < size; at++)
      gather_row(warp, rows[2 + at], sources.subspan(3 + at, 1));
    lanes &= ~write_multicast(rows, operation, size, lanes);
  }

  // Sets `places` for the lanes that take part, or ends the kernel.
  void find(bool writes) {
    require_aligned();
    if (space == Space::kShared) return find_shared();
    if (!is_offset()) return find_anywhere(writes);
    in_local = space == Space::kLocal ? lanes : 0;
    for (int lane : Lanes{lanes})
      places[lane] =
          in_local ? local_place(lane) : const_cast<char*>(warp.params) + int32_t(low[lane]);
  }

  // What `offsets` count from, if it is quick to tell that every lane's access is good. A lane
  // that sits out gets another's offset.
  char* base(bool writes) {
    if (space != Space::kShared && space != Space::kGlobal && space != Space::kGeneric)
      return nullptr;
    int first = *Lanes{lanes};
    uint32_t own = low[first], top = high[first], any = 0, differs = 0, least = ~0u, most = 0;
    EACH_LANE(lane) {
      uint32_t takes_part = lanes & Warp::kBits.of[lane] ? ~0u : 0;
      uint32_t offset = offsets[lane] = (low[lane] & takes_part) | (own & ~takes_part);
      any |= offset, differs |= (high[lane] ^ top) & takes_part;
      least = offset < least ? offset : least, most = offset > most ? offset : most;
    }
    if (differs || any & (size - 1)) return nullptr;
    if (space == Space::kShared)
      return uint64_t(most) + size <= warp.block->info.shared_limit ? warp.shared : nullptr;
    uint64_t start = uint64_t(top) << 32;
    if (top == kLocalWindow >> 32) return nullptr;
    for (const Range& known : warp.permitted[writes])
      if (contains(known, start + least, uint64_t(most - least) + size))
        return reinterpret_cast<char*>(start);
    return nullptr;
  }

  // The words of a whole warp at one place of the stack.
  char* local_row() const {
    if (lanes != ~0u || space != Space::kLocal || size != 4) return nullptr;
    uint32_t differs = low[0] % 4;
    for (int lane = 0; lane < kWarpSize; lane++) differs |= low[lane] ^ low[0];
    return differs ? nullptr : local_place(0);
  }

  Warp& warp;
  const Space space;
  const uint32_t size;
  uint32_t lanes;
  const uint32_t *const low, *const high;
  alignas(64) uint32_t offsets[kWarpSize];
  char* places[kWarpSize];
  uint32_t in_local = 0;
};

using Quad = uint32_t __attribute__((vector_size(16), may_alias));

// What moves so many bytes in one access. The 16 of a parameter need not be aligned.
template <size_t kSize>
struct Whole {
  using Sizes = std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>;
  using Type = std::tuple_element_t<std::countr_zero(kSize), Sizes>;
};
template <>
struct Whole<16> {
  using Type = uint32_t __attribute__((vector_size(16), aligned(4)));
};

// Another thread must never see half of a lane's access, and a compiler may split any but a
// volatile one.
template <size_t kSize, bool kWrites>
void copy(void* ours, char* memory) {
  using Type = typename Whole<kSize>::Type;
  Type value;
  if constexpr (kWrites) {
    memcpy(&value, ours, kSize);
    *reinterpret_cast<volatile Type*>(memory) = value;
  } else {
    value = *reinterpret_cast<volatile Type*>(memory);
    memcpy(ours, &value, kSize);
  }
}

// Between memory and each lane's `kCount` elements, which lie one after another.
template <class T, int kCount, bool kWrites>
void transfer(Access& it, T (&data)[kWarpSize][kCount]) {
  constexpr size_t kSize = sizeof data[0];
  if (char* row = it.local_row()) {
    for (int lane = 0; lane < kWarpSize; lane++)
      copy<kSize, kWrites>(data[lane], row + lane * kSize);
    return;
  }
  it.find(kWrites);
  if (it.lanes == ~0u && !it.in_local) {
#pragma GCC unroll 8
    for (int lane = 0; lane < kWarpSize; lane++) copy<kSize, kWrites>(data[lane], it.places[lane]);
    return;
  }
  uint32_t in_pieces = kSize > 4 ? it.in_local : 0;
  for (int lane : Lanes{it.lanes & ~in_pieces}) copy<kSize, kWrites>(data[lane], it.places[lane]);
  for (int lane : Lanes{in_pieces})
    for (size_t at = 0; at + 4 <= kSize; at += 4)
      copy<4, kWrites>(reinterpret_cast<char*>(data[lane]) + at,
                       it.places[lane] + at / 4 * kLocalStep);
}

void transpose(Quad (&q)[4]) {
  Quad a = {q[0][0], q[1][0], q[0][1], q[1][1]}, b = {q[0][2], q[1][2], q[0][3], q[1][3]};
  Quad c = {q[2][0], q[3][0], q[2][1], q[3][1]}, d = {q[2][2], q[3][2], q[2][3], q[3][3]};
  q[0] = Quad{a[0], a[1], c[0], c[1]}, q[1] = Quad{a[2], a[3], c[2], c[3]};
  q[2] = Quad{b[0], b[1], d[0], d[1]}, q[3] = Quad{b[2], b[3], d[2], d[3]};
}

// The usual case, with no copy between the memory and the rows.
template <class T, int kCount>
void load_from(char* base, Access& it) {
  uint32_t* rows[kCount];
  for (int index = 0; index < kCount; index++)
    rows[index] = it.warp.output(it.results[index], index);
#pragma GCC unroll 8
  for (int lane = 0; lane < kWarpSize; lane += 4) {
    Quad quads[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      T elements[kCount];
      if constexpr (kCount == 4) copy<16, false>(&quads[i], base + it.offsets[lane + i]);
      else copy<sizeof elements, false>(elements, base + it.offsets[lane + i]);
      if constexpr (kCount < 4)
        for (int index = 0; index < kCount; index++) rows[index][lane + i] = elements[index];
    }
    if constexpr (kCount == 4) {
      transpose(quads);
#pragma GCC unroll 4
      for (int i = 0; i < 4; i++) *reinterpret_cast<Quad*>(rows[i] + lane) = quads[i];
    }
  }
  for (int index = 0; index < kCount; index++) it.warp.commit(it.results[index], index);
}

template <class T, int kCount>
void store_to(char* base, Access& it) {
  const uint32_t* rows[kCount];
  for (int index = 0; index < kCount; index++) rows[index] = it.warp.row(it.sources[3 + index]);
  auto store = [&](int lane) {
    T elements[kCount];
#pragma GCC unroll 4
    for (int index = 0; index < kCount; index++) elements[index] = rows[index][lane];
    copy<sizeof elements, true>(elements, base + it.offsets[lane]);
  };
  if (it.lanes != ~0u) {
    for (int lane : Lanes{it.lanes}) store(lane);
    return;
  }
#pragma GCC unroll 8
  for (int lane = 0; lane < kWarpSize; lane++) store(lane);
}

template <class T, int kCount, bool kWrites>
void move_elements(Access& it) {
  if (char* base = it.base(kWrites))
    return kWrites ? store_to<T, kCount>(base, it) : load_from<T, kCount>(base, it);
  alignas(64) T data[kWarpSize][kCount];
  if constexpr (kWrites) {
    const uint32_t* rows[kCount];
    for (int index = 0; index < kCount; index++) rows[index] = it.warp.row(it.sources[3 + index]);
    EACH_LANE(lane) {
#pragma GCC unroll 4
      for (int index = 0; index < kCount; index++) data[lane][index] = rows[index][lane];
    }
    transfer<T, kCount, true>(it, data);
  } else {
    if (it.lanes != ~0u) memset(data, 0, sizeof data);
    transfer<T, kCount, false>(it, data);
    alignas(64) uint32_t rows[kCount][kWarpSize];
    EACH_LANE(lane) {
#pragma GCC unroll 4
      for (int index = 0; index < kCount; index++) rows[index][lane] = data[lane][index];
    }
    for (int index = 0; index < kCount; index++)
      it.warp.put(it.results[index], [&](int lane) { return rows[index][lane]; });
  }
}

// Front ends move narrow elements one at a time, and at most four words.
template <bool kWrites>
Pc load_or_store(Pc pc, Warp& warp) {
  Access it(pc, warp);
  if (kWrites && warp.block->grid.find_copies) it.divert(Update::kCopy);
  if (!it.lanes) return it.end();
  switch (it.numbers[1] == 4 || it.numbers[1] == it.size ? it.size : 0) {
    case 1: move_elements<uint8_t, 1, kWrites>(it); break;
    case 2: move_elements<uint16_t, 1, kWrites>(it); break;
    case 4: move_elements<uint32_t, 1, kWrites>(it); break;
    case 8: move_elements<uint32_t, 2, kWrites>(it); break;
    case 16: move_elements<uint32_t, kMaxWords, kWrites>(it); break;
    default: abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "an access of this many bytes:", it.size);
  }
  return it.end();
}

using Atomic = void (*)(Row* values, const Row* expected, char* const* places, uint32_t lanes);

// By update, then by whether it has 8 bytes, then by whether only this thread can see the memory.
struct Atomics {
  Atomics() {
    for (size_t update = 0; update <= kUpdates; update++)
      for (int wide : {0, 1})
        for (int is_private : {0, 1})
          of[update][wide][is_private] = reinterpret_cast<Atomic>(
              find_import(std::string("ck.atomic.") +
                          (update < kUpdates ? kUpdateNames[update] : "compare_swap") +
                          (wide ? ".8" : ".4") + (is_private ? ".private" : ".public")));
  }
  static constexpr size_t kUpdates = std::size(kUpdateNames);
  Atomic of[kUpdates + 1][2][2];
};

Pc atomic(Pc pc, Warp& warp) {
  Access it(pc, warp);
  if (warp.block->grid.find_copies && it.numbers[3] < Atomics::kUpdates)
    it.divert(Update(it.numbers[3]));
  if (!it.lanes) return it.end();
  it.find(true);
  if (it.in_local)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address", it.address(*Lanes{it.in_local}));
  bool wide = it.size == 8;
  Row values, expected;
  gather_row(warp, values, it.sources.last(1 + wide));
  gather_row(warp, expected, it.sources.subspan(3, 1 + wide));
  immortal<Atomics>().of[it.numbers[3]][wide][it.is_offset()](&values, &expected, it.places,
                                                              it.lanes);
  spread_row(warp, values, it.results);
  return it.end();
}

}  // namespace

void add_accesses(Handlers& handlers) {
  handlers.add<load_or_store<false>>(Opcode::kLoad);
  handlers.add<load_or_store<true>>(Opcode::kStore);
  handlers.add(Opcode::kAtomic, atomic);
}

}  // namespace cubinkit::interpreter
