// The tensor memory of sm_100 to sm_110. An operation is complete when its instruction is.
#pragma once
#include "observer.h"
#include "rows.h"

namespace cubinkit {

class TensorMemory {
 public:
  static constexpr int kLanes = 128, kColumns = 512, kUnit = 32;

  // That of a block of the running cluster.
  static TensorMemory& of(int rank);

  // Some cells of a lane, counted from an address. Ends the kernel if it has no such cells.
  uint32_t* cells(uint32_t address, int lane, int column, int count);

  uint32_t taken_units = 0;

 private:
  uint32_t cells_[kLanes][kColumns] = {};
};

// The ranks of the running block or, if `paired`, of it and its peer.
Lanes ranks_acted_on(bool paired);

// A matrix in the shared memory of a block of the running cluster. For B, a row is a column.
class SharedMatrix {
 public:
  SharedMatrix(uint64_t descriptor, bool transposed, int rank);

  // An element of `size` bytes.
  uint32_t at(int row, int depth, int size) const;
  // One of 4 or 6 bits, of which each 16 take up 16 bytes. It comes as a product has it in a byte.
  uint32_t padded(int row, int depth, int bits) const;

 private:
  uint64_t descriptor_;
  bool transposed_;
  const char* shared_;
  Observer* observer_ = current_observer();
};

}  // namespace cubinkit
