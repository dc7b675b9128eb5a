// The updates of the IR's `atomic` operation.
#pragma once
#include <cstdint>

namespace cubinkit {

// In the order of `ATOMICS` in `ir/ops.py`.
enum class Update {
  kAdd,
  kAnd,
  kOr,
  kXor,
  kSmin,
  kSmax,
  kUmin,
  kUmax,
  kSwap,
  kIncrement,
  kDecrement,
  kFadd,
  kFaddFlush,
  kAddHalves,
  kMinHalves,
  kMaxHalves,
  kAddBfloats,
  kMinBfloats,
  kMaxBfloats,
  kArrival,
  kTransaction,
};

// Updates the 4 or 8 bytes at `place` with those at `operand`.
void update_atomically(Update update, int size, void* place, const void* operand);

}  // namespace cubinkit
