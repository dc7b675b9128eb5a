// The updates of the IR's `atomic` operation.
#pragma once
#include "rows.h"

namespace cubinkit {

// Updates the 4 or 8 bytes at `place` with those at `operand`.
void update_atomically(Update update, int size, void* place, const void* operand);

}  // namespace cubinkit
