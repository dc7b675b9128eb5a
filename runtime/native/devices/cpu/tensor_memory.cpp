// The layouts are the PTX ISA's. Where that has only figures, they follow CUTLASS and NumSim.
#include "tensor_memory.h"

#include <bit>
#include <cstring>
#include <map>

#include "fault.h"
#include "grid.h"
#include "imports.h"
#include "sums.h"

namespace cubinkit {
namespace {

constexpr int kQuarter = 32, kLaneShift = 16;
// A product may read rows that the kernel has no memory for, and ignore their results.
constexpr uint32_t kSharedEnd = kMaxSharedSize + 1024;

// The blocks of a cluster all run on one host thread.
struct Memories : std::map<int, TensorMemory> {};

uint32_t cluster_size() {
  const uint32_t* dim = running_block().info.cluster_dim;
  return dim[0] * dim[1] * dim[2];
}

uint32_t first_word(const Row& row, uint32_t mask) { return row.words[*Lanes{mask}]; }

// A cluster's first warp runs before any other, and does it for all.
void tensor_reset(Row*, const TensorResetAttributes& it, const char* shared, uint32_t mask,
                  uint32_t thread) {
  // Minus one in the fields for the total and the pending count. See `ir/memory.py`.
  constexpr uint64_t kExpectsOne = uint64_t(0xfffff) << 43 | 0xfffff << 1;
  if (thread || !(mask & 1) || running_block().info.cluster_rank) return;
  for (uint32_t rank = 0; rank < cluster_size(); rank++) {
    TensorMemory::of(rank).taken_units = 0;
    char* own = in_block(const_cast<char*>(shared), rank);
    memset(own + it.start, 0, it.end - it.start);
    if (!it.barrier) continue;
    memcpy(own + it.barrier, &kExpectsOne, sizeof kExpectsOne);
    own[it.parity] = rank % 2 == 0;
  }
}

void tensor_allocate(Row* rows, const TensorAllocateAttributes& it, const char*, uint32_t mask,
                     uint32_t) {
  constexpr uint32_t kUnits = TensorMemory::kColumns / TensorMemory::kUnit;
  uint32_t count = first_word(rows[0], mask), taken = 0, first = 0;
  if (count - 1 >= kUnits)
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION, "an allocation of tensor memory with a bad size");
  for (int rank : ranks_acted_on(it.paired)) taken |= TensorMemory::of(rank).taken_units;
  uint32_t wanted = (1 << count) - 1;
  while (wanted << first & taken) first += std::bit_ceil(count);
  bool fits = first + count <= kUnits;
  for (int rank : ranks_acted_on(it.paired))
    TensorMemory::of(rank).taken_units |= fits ? wanted << first : 0;
  std::ranges::fill(rows[0].words, fits ? first : ~0u);
}

void tensor_free(Row* rows, const TensorFreeAttributes& it, const char*, uint32_t mask, uint32_t) {
  for (int rank : ranks_acted_on(it.paired))
    TensorMemory::of(rank).taken_units &= ~first_word(rows[0], mask);
}

// The lane and the column of a thread's word.
std::pair<int, int> cell_of(CellShape shape, int thread, int word) {
  switch (shape) {
    case CellShape::k32x32b: return {thread, word};
    case CellShape::k16x64b: return {thread / 4 + thread % 2 * 8, thread / 2 % 2 + 2 * word};
    case CellShape::k16x128b: return {thread / 4 + word % 2 * 8, thread % 4 + word / 2 * 4};
    case CellShape::k16x256b:
      return {thread / 4 + word / 2 % 2 * 8, thread % 4 * 2 + word % 2 + word / 4 * 8};
    default: return {thread % 16, word};
  }
}

// A warp reaches only its own quarter of the lanes, whichever the address names.
void for_each_cell(const auto& it, uint32_t address, uint32_t mask, uint32_t first_thread,
                   auto move) {
  TensorMemory& memory = TensorMemory::of(running_block().info.cluster_rank);
  int quarter = first_thread % TensorMemory::kLanes, first = (address >> kLaneShift) % kQuarter;
  if (first % (it.shape == CellShape::k32x32b ? kQuarter : kQuarter / 2))
    abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned lane of tensor memory, at", address);
  if (it.shape == CellShape::k16x32bLow) mask &= 0xffff;
  if (it.shape == CellShape::k16x32bHigh) mask &= ~0xffff;
  for (int thread : Lanes{mask})
    for (int word = 0; word < it.count; word++) {
      auto [lane, column] = cell_of(it.shape, thread, word);
      move(thread, word,
           memory.cells(uint16_t(address), quarter + first + lane, column << it.packed,
                        1 + it.packed));
    }
}

void tensor_load(Row* rows, const TensorLoadAttributes& it, const char*, uint32_t mask,
                 uint32_t thread) {
  for_each_cell(it, first_word(rows[0], mask), mask, thread, [&](int lane, int word, uint32_t* at) {
    rows[word].words[lane] = it.packed ? uint16_t(at[0]) | at[1] << 16 : at[0];
  });
}

void tensor_store(Row* rows, const TensorStoreAttributes& it, const char*, uint32_t mask,
                  uint32_t thread) {
  for_each_cell(it, first_word(rows[0], mask), mask, thread, [&](int lane, int word, uint32_t* at) {
    uint32_t bits = rows[1 + word].words[lane];
    if (it.packed) at[0] = uint16_t(bits), at[1] = bits >> 16;
    else at[0] = bits;
  });
}

// The row that a lane gets, or -1.
int row_for(CopyShape shape, int lane) {
  switch (shape) {
    case CopyShape::k4x256b: return lane % kQuarter ? -1 : lane / kQuarter;
    case CopyShape::k64x128b0213: return lane % (2 * kQuarter);
    case CopyShape::k64x128b0123: return lane / (2 * kQuarter) * kQuarter + lane % kQuarter;
    case CopyShape::k32x128b: return lane % kQuarter;
    default: return lane;
  }
}

void tensor_copy(Row* rows, const TensorCopyAttributes& it, const char*, uint32_t mask, uint32_t) {
  int size = it.shape == CopyShape::k128x256b || it.shape == CopyShape::k4x256b ? 32 : 16;
  for (int rank : ranks_acted_on(it.paired)) {
    SharedMatrix source(rows[0].longs[*Lanes{mask}], false, rank);
    TensorMemory& memory = TensorMemory::of(rank);
    for (int lane = 0; lane < TensorMemory::kLanes; lane++) {
      int row = row_for(it.shape, lane);
      if (row < 0) continue;
      auto* bytes =
          reinterpret_cast<uint8_t*>(memory.cells(first_word(rows[1], mask), lane, 0, size / 4));
      for (int at = 0; at < size; at++)
        bytes[at] = it.bits == 8 ? source.at(row, at, 1) : source.padded(row, at, it.bits);
    }
  }
}

void tensor_shift(Row* rows, const TensorShiftAttributes& it, const char*, uint32_t mask,
                  uint32_t) {
  constexpr int kCells = 8;
  uint16_t column = first_word(rows[0], mask);
  for (int rank : ranks_acted_on(it.paired)) {
    TensorMemory& memory = TensorMemory::of(rank);
    for (int lane = 1; lane < TensorMemory::kLanes; lane++)
      if (lane % kQuarter)
        std::copy_n(memory.cells(column, lane, 0, kCells), kCells,
                    memory.cells(column, lane - 1, 0, kCells));
  }
}

}  // namespace

TensorMemory& TensorMemory::of(int rank) { return per_thread<Memories>()[rank]; }

uint32_t* TensorMemory::cells(uint32_t address, int lane, int column, int count) {
  lane += address >> kLaneShift, column += uint16_t(address);
  if (lane >= kLanes || column + count > kColumns)
    abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "an access beyond tensor memory, from", address);
  return &cells_[lane][column];
}

Lanes ranks_acted_on(bool paired) {
  uint32_t rank = running_block().info.cluster_rank;
  if (paired && (rank | 1) >= cluster_size())
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION,
                 "an operation for a pair, in a block with no peer");
  return {paired ? 3u << (rank & ~1) : 1u << rank};
}

SharedMatrix::SharedMatrix(uint64_t descriptor, bool transposed, int rank)
    : descriptor_(descriptor),
      transposed_(transposed),
      shared_(in_block(running_block().shared, rank)) {
  if (descriptor & matrices::kWideAtoms && descriptor >> 62)
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a matrix descriptor with an invalid swizzle");
}

uint32_t SharedMatrix::at(int row, int depth, int size) const {
  uint32_t place = matrices::shared_place(descriptor_, transposed_, row, depth, size), bits;
  if (place >= kSharedEnd) bad_offset(place, size, true);
  if (observer_) observer_->read_operand(shared_ + place);
  memcpy(&bits, shared_ + place, sizeof bits);
  return bits & ~0u >> (32 - 8 * size);
}

uint32_t SharedMatrix::padded(int row, int depth, int bits) const {
  int first = depth % 16 * bits, byte = depth / 16 * 16 + first / 8;
  uint32_t code = (at(row, byte, 1) | at(row, byte + 1, 1) << 8) >> first % 8 & ((1 << bits) - 1);
  return bits == 4 ? code << 2 : code;
}

void add_tensor_memory_imports(Imports& imports) {
  imports.add_service(tensor_reset), imports.add_service(tensor_shift);
  imports.add_service(tensor_allocate), imports.add_service(tensor_free);
  imports.add_service(tensor_load), imports.add_service(tensor_store);
  imports.add_service(tensor_copy);
}

}  // namespace cubinkit
