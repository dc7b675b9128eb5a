// `tensor_product`. Its shape and types are in a descriptor, and so are known only as it runs.
#include <algorithm>
#include <bit>
#include <optional>

#include "fault.h"
#include "imports.h"
#include "sums.h"
#include "tensor_memory.h"

namespace cubinkit {
namespace {

using namespace matrices;
using Kind = ProductKind;
constexpr int kLanes = TensorMemory::kLanes, kQuarter = 32, kMaxColumns = 256;
// From Microsoft's MMA-Sim.
constexpr int kKeptBits = 25, kKeptBitsOfGroups = 35;

void insist(bool is_valid) {
  if (!is_valid)
    abort_kernel(CUDA_ERROR_ILLEGAL_INSTRUCTION,
                 "a product with an invalid instruction descriptor");
}

Format element_format(Kind kind, uint32_t code) {
  static const std::optional<Format> kWide[8] = {kF16, kBf16, kTf32}, kIntegers[8] = {kU8, kS8},
                                     kSmall[8] = {kE4m3, kE5m2, {}, kE2m3, kE3m2, kE2m1},
                                     kPacked[8] = {{}, kE2m1Packed};
  auto format = (kind == Kind::kF16     ? kWide
                 : kind == Kind::kI8    ? kIntegers
                 : kind < Kind::kMxf42x ? kSmall
                                        : kPacked)[code];
  insist(format.has_value());
  return *format;
}

// The instruction descriptor.
struct Plan {
  struct Side {
    Format format;
    bool transposed;
    int first_scale;  // a byte of a cell
  } a, b;
  int m, n, stored, depth, selector, scales = 0;
  bool sparse, negate;
  ScaleFormat scale = ScaleFormat::kNone;
  Summation summation;

  Plan(const TensorProductAttributes& it, uint32_t word) {
    auto field = [&](int low, int width) { return int(word >> low & ((1 << width) - 1)); };
    a = {element_format(it.family, field(7, 3)), bool(field(15, 1)), field(29, 2)};
    b = {element_format(it.family, field(10, 3)), bool(field(16, 1)), field(4, 2)};
    selector = field(0, 2), sparse = field(2, 1), negate = field(13, 1) != field(14, 1);
    m = field(24, 5) * 16, n = field(17, 6) * 8;
    stored = 256 / bits_of(a.format), depth = stored << sparse;
    bool is_packed = a.format == kE2m1Packed, is_scaled = it.family >= Kind::kMxf8f6f4;
    Format result = it.family == Kind::kI8 ? kS32 : is_scaled || field(4, 2) ? kF32 : kF16;
    summation = {result, stored, stored, is_packed ? kKeptBitsOfGroups : kKeptBits,
                 bool(field(3, 1))};
    summation.in_groups = is_packed, summation.shrink = it.shrink;
    if (is_scaled) {
      scale = field(23, 1) ? ScaleFormat::kUe8m0 : ScaleFormat::kUe4m3;
      scales = !is_packed ? 1 : it.family == Kind::kMxf42x ? 2 : 4;
      insist(m % 128 == 0);
      // The depth of 96 that sm_103 has.
      if (field(31, 1)) {
        insist(is_packed && !sparse);
        summation.depth = summation.fused = stored = depth = kMaxStored, scales += scales / 2;
      }
      int alignment = scales == 6 ? 2 : scales == 3 ? 1 : scales;
      insist(a.first_scale % alignment == 0 && b.first_scale % alignment == 0);
    }
    int rows = m >> it.paired;
    insist(rows == 128 || rows == 64 || (rows == 32 && it.stationary));
    insist(n && n <= kMaxColumns && bits_of(a.format) == bits_of(b.format));
    for (const Side& side : {a, b}) insist(!side.transposed || side.format < kE3m2);
    // Products with scale factors take no notice of the selector.
    if (!sparse || is_scaled) return;
    insist(!selector || bits_of(a.format) >= 16);
    if (selector > 1) abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "a sparse product with this selector");
  }
};

uint32_t element(const SharedMatrix& matrix, Format format, int row, int depth) {
  if (format == kE2m1Packed) return matrix.at(row, depth / 2, 1) >> depth % 2 * 4 & 0xf;
  if (format >= kE3m2) return matrix.padded(row, depth, format == kE2m1 ? 4 : 6);
  return matrix.at(row, depth, bits_of(format) / 8);
}

// Whether a mask of columns makes zeros of one. Each bank has a run of its own.
bool is_masked(uint64_t mask, int bank, int column) {
  int zeros = uint8_t(mask >> 40) + 1, used = uint8_t(mask >> 48) + 1;
  bool starts_zero = mask >> (32 + bank) & 1;
  int first = starts_zero ? zeros : used,
      skipped = std::min<int>(uint8_t(mask >> 8 * bank), first - 1);
  return mask >> 39 & 1 && ((column + skipped) % (zeros + used) < first) == starts_zero;
}

struct Tiles {
  Columns of[kMaxColumns / kColumns];
};

// A lane works on one row of A, and finds all that is not in shared memory in its own quarter.
// With fewer rows than lanes, either half of each quarter rests, or the lanes form banks, each of
// which has all the rows and its share of the columns.
class Product {
 public:
  Product(const Row* rows, const TensorProductAttributes& it, int lane)
      : it_(it), rows_(rows), lane_(lane), plan_(it, word(kDescriptor)) {
    height_ = plan_.m >> it.paired;
    banks_ = it.stationary || (it.paired && !plan_.sparse) ? kLanes / height_ : 1;
    width_ = plan_.n / banks_;
    insist(width_ % kColumns == 0);
  }

  [[gnu::always_inline]] void run() {
    Lanes ranks = ranks_acted_on(it_.paired);
    Tiles& tiles = per_thread<Tiles>();
    read_b(tiles, *ranks);
    for (int rank : ranks)
      for (int lane = 0; lane < kLanes; lane++) {
        bool is_halved = height_ * banks_ < kLanes;
        if ((is_halved && lane % kQuarter >= 16) || is_disabled(rank, lane)) continue;
        int row = is_halved ? lane / kQuarter * 16 + lane % 16 : lane % height_;
        multiply(rank, lane, row, tiles.of + (is_halved ? 0 : lane / height_ * width_ / kColumns));
      }
  }

 private:
  enum Argument { kA, kB, kD, kMetadata, kDescriptor, kAdds, kRest };
  uint32_t word(int argument) const { return rows_[argument].words[lane_]; }

  bool is_disabled(int rank, int lane) const {
    if (it_.stationary || plan_.scales) return false;
    int bit = (it_.paired && rank % 2) * kLanes + lane + (word(kD) >> 16);
    return word(kRest + bit / 32 % (4 << it_.paired)) >> bit % 32 & 1;
  }

  // Factors that do not fit in one cell go on after those of all the rows. Some programs keep the
  // choice of a byte in the top of the address too.
  uint64_t factors(int rank, int side, int lane, int index) const {
    if (!plan_.scales) return 0;
    int first = (side ? plan_.b : plan_.a).first_scale, step = side && plan_.n > kLanes ? 8 : 4;
    auto cell = [&](int after) -> uint64_t {
      uint32_t address = word(kRest + side) << 2 >> 2;
      return *TensorMemory::of(rank).cells(address, lane, index / kQuarter + after, 1);
    };
    return (cell(0) | (first + plan_.scales > 4 ? cell(step) << 32 : 0)) >> 8 * first;
  }

  // Each block of a pair has half of the columns, and all of their scale factors.
  void read_b(Tiles& tiles, int first_rank) const {
    uint64_t mask = it_.stationary ? uint64_t(word(kRest + 1)) << 32 | word(kRest) : 0;
    int share = plan_.n >> it_.paired;
    for (int column = 0; column < plan_.n; column++) {
      SharedMatrix b(rows_[kB].longs[lane_], plan_.b.transposed, first_rank + column / share);
      int bank = column / width_, own = column % width_, j = column % kColumns;
      int source = column % share + (mask >> 56 & 0x3f);
      uint64_t scales = factors(first_rank, 1, bank * height_ + own % kQuarter, own);
      bool is_zero = is_masked(mask, bank, own);
      Columns& tile = tiles.of[column / kColumns];
      for (int at = 0; at < plan_.depth; at++) {
        tile.set(at, j, plan_.b.format, is_zero ? 0 : element(b, plan_.b.format, source, at));
        tile.scale(at, j, plan_.scale, scales >> 8 * (at * plan_.scales / plan_.depth));
      }
    }
  }

  void read_a(Matrix<1, kMaxStored>& a, int rank, int lane, int row) const {
    Format format = plan_.a.format;
    uint64_t scales = factors(rank, 0, lane, row);
    uint64_t source = rows_[kA].longs[lane_];
    SharedMatrix matrix(it_.a_in_cells ? 0 : source, plan_.a.transposed, rank);
    const uint32_t* cells =
        it_.a_in_cells
            ? TensorMemory::of(rank).cells(source, lane, 0, plan_.stored * bits_of(format) / 32)
            : nullptr;
    for (int at = 0, size = bits_of(format); at < plan_.stored; at++) {
      a.set(0, at, format,
            cells ? cells[at * size / 32] >> at * size % 32 & ~0u >> (32 - size)
                  : element(matrix, format, row, at));
      if (plan_.negate) a.value[0][at] = -a.value[0][at];
      a.scale(0, at, plan_.scale, scales >> 8 * (at * plan_.scales / plan_.stored));
    }
  }

  // For wide elements, two lanes that are 8 apart have the metadata of both their rows.
  void read_depths(uint8_t* depths, int rank, int lane) const {
    Sparsity layout(plan_.a.format);
    TensorMemory& memory = TensorMemory::of(rank);
    for (int at = 0; at < plan_.stored; at++) {
      int group = layout.group(at);
      uint32_t indices =
          bits_of(plan_.a.format) >= 16
              ? *memory.cells(word(kMetadata), (lane & ~8) + group / 4 * 8, plan_.selector, 1) >>
                    4 * ((lane & 8) / 2 + group % 4)
              : *memory.cells(word(kMetadata), lane, group / 8, 1) >> 4 * (group % 8);
      depths[at] = layout.depth(at, indices);
    }
  }

  [[gnu::always_inline]] void multiply(int rank, int lane, int row, const Columns* tiles) const {
    Matrix<1, kMaxStored> a;
    uint8_t depths[kMaxStored];
    read_a(a, rank, lane, row);
    if (plan_.sparse) read_depths(depths, rank, lane);
    uint32_t* results = TensorMemory::of(rank).cells(word(kD), lane, 0, width_);
    uint32_t kept = !word(kAdds) ? 0 : ~0u >> (32 - bits_of(plan_.summation.result));
    for (int first = 0; first < width_; first += kColumns) {
      uint64_t sums[kColumns];
      for (int j = 0; j < kColumns; j++) sums[j] = results[first + j] & kept;
      accumulate_compressed(plan_.summation, a, 0, *tiles++, plan_.sparse ? depths : nullptr, sums);
      std::copy_n(sums, kColumns, results + first);
    }
  }

  const TensorProductAttributes& it_;
  const Row* rows_;
  int lane_;
  Plan plan_;
  int height_, banks_, width_;  // a block's rows, its banks, and a bank's columns
};

SUMMING void tensor_product(Row* rows, const TensorProductAttributes& it, const char*,
                            uint32_t mask, uint32_t) {
  Product(rows, it, *Lanes{mask}).run();
}

}  // namespace

void add_tensor_product_imports(Imports& imports) { imports.add_service(tensor_product); }

}  // namespace cubinkit
