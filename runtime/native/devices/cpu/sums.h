// The elements of tensor cores' operands, where they lie, and how their products are summed.
#pragma once
#include <algorithm>
#include <cstring>

#include "matrices.h"
#include "numbers.h"

// For a function that `accumulate` is a part of.
#ifdef __x86_64__
#define SUMMING \
  [[gnu::target_clones("default", "arch=x86-64-v3"), gnu::optimize("O3", "no-trapping-math")]]
#else
#define SUMMING [[gnu::optimize("O3", "no-trapping-math")]]
#endif

namespace cubinkit::matrices {

constexpr int kBits[] = {16, 16, 32, 32, 64, 8, 8, 32, 32, 8, 8, 4, 4, 1, 8, 8, 8, 4};
static_assert(std::size(kBits) == std::size(kMatrixFormatNames));
inline int bits_of(Format format) { return kBits[int(format)]; }

// So many columns of B are worked on at once, and a compressed row of A has at most so many
// elements.
constexpr int kColumns = 8, kMaxStored = 96, kMaxWhole = 128;
// Scale factors make exponents too wide for `kZeroExponent`.
constexpr int kNoExponent = -1000;

// Values, and the exponents by which they are aligned.
template <int Rows, int Columns>
struct Matrix {
  double value[Rows][Columns];
  int power[Rows][Columns];

  [[gnu::always_inline]] void set(int row, int column, Format format, uint64_t bits) {
    auto real = [&](FloatFormat kind, uint32_t own) {
      value[row][column] = kind.decode(own);
      power[row][column] = value[row][column] ? kind.power(own) : kZeroExponent;
    };
    int unused = 64 - bits_of(format);
    switch (format) {
      case kF16: return real(kHalf, bits);
      case kBf16: return real(kBfloat, bits);
      case kTf32: return real(kTensorFloat, bits >> 13);
      case kF32: return real(kSingle, bits);
      case kE4m3: return real(kE4M3, bits);
      case kE5m2: return real(kE5M2, bits);
      case kE3m2: return real(kE3M2, bits);
      case kE2m3: return real(kE2M3, bits);
      case kE2m1: return real(kE2M1, bits >> 2);
      case kE2m1Packed: value[row][column] = kE2M1.decode(bits), power[row][column] = 0; return;
      case kF64: value[row][column] = std::bit_cast<double>(bits); return;
      case kS32:
      case kS8:
      case kS4: value[row][column] = int64_t(bits << unused) >> unused; return;
      default: value[row][column] = bits;
    }
  }

  [[gnu::always_inline]] void scale(int row, int column, ScaleFormat format, uint8_t bits) {
    if (format == ScaleFormat::kNone) return;
    bool is_power = format == ScaleFormat::kUe8m0;
    int exponent = is_power ? bits - 127 : kE4M3.power(bits);
    value[row][column] *= !is_power      ? kE4M3.decode(bits & 0x7f)
                          : bits == 0xff ? NAN
                                         : power_of_two(exponent);
    power[row][column] = value[row][column] ? power[row][column] + exponent : kNoExponent;
  }
};
using Columns = Matrix<kMaxWhole, kColumns>;

// A sparse row keeps two of each group of four slots, and has two bits that say where each goes.
// A slot is an element, but half of one of 32 bits, and two of 4 bits.
class Sparsity {
 public:
  explicit Sparsity(Format format) : size_(bits_of(format)), slot_(std::clamp(size_, 8, 16)) {}
  int group(int at) const { return at * size_ / slot_ / 2; }
  // Where a stored element is in the whole row. The low bits of `indices` are its group's.
  int depth(int at, uint32_t indices) const {
    int index = indices >> at * size_ / slot_ % 2 * 2 & 3;
    return ((4 * group(at) + index) * slot_ + at * size_ % slot_) / size_;
  }

 private:
  int size_, slot_;
};

// In a matrix descriptor: its swizzle moves 32 bytes at a time, and not 16.
constexpr uint64_t kWideAtoms = uint64_t(1) << 61;
// Its leading offset is the address at which a row goes on when it has crossed 128 bytes.
constexpr uint64_t kAbsoluteLeading = uint64_t(1) << 52;

// The offset in shared memory of an element of `size` bytes. For B, `row` is a column.
[[gnu::always_inline]] inline uint32_t shared_place(uint64_t descriptor, bool transposed, int row,
                                                    int depth, int size) {
  auto field = [&](int low) { return uint32_t(descriptor >> low & 0x3fff) * 16; };
  uint32_t wide = bool(descriptor & kWideAtoms), height = 3;
  uint32_t shift = wide ? 7 : descriptor >> 62 ? 8 - (descriptor >> 62) : 4, span = 1 << shift;
  uint32_t step = field(32), far = field(16), along = depth * size, across = row;
  uint32_t start = field(0);
  if (descriptor & kAbsoluteLeading && start % span + along >= span)
    along -= span - start % span, start = far;
  if (transposed) {
    along = row * size, across = depth, height -= wide;
    if (span == 16) std::swap(step, far);
  }
  uint32_t place = start + (across & ((1 << height) - 1)) * span + (across >> height) * step +
                   (along & (span - 1)) + (along >> shift) * far;
  return place ^ (((place >> 7) - (descriptor >> 49 & 7)) & ((span / 16 >> wide) - 1))
                     << (4 + wide);
}

// `fused` of the `depth` products at a time are cut to `kept_bits` below the largest, and summed.
struct Summation {
  Format result;
  int depth, fused, kept_bits;
  bool saturate = false, differences = false;
  // Whether each 16 products are summed before they are cut, as those of packed 4-bit floats are.
  bool in_groups = false;
  int shrink = 0;  // the addend is divided by 2 to this power
};

inline uint32_t cut_to_single(double value, int kept_bits) {
  if (std::isnan(value)) return 0x7fffffff;
  float nearest = value;
  bool too_far = std::fabs(value) < 0x1p128 && std::fabs(nearest) > std::fabs(value);
  return (std::bit_cast<uint32_t>(nearest) - too_far) & ~0u << std::max(23 - kept_bits, 0);
}

// Adds a row of A times eight columns of B to `sums`, which are the bits of the results.
template <int Group = 1>
[[gnu::always_inline]] inline void accumulate(const Summation& it, const auto& a, int row,
                                              const auto& b, uint64_t* sums) {
  Matrix<1, kColumns> c;
  for (int start = 0; start < it.depth; start += it.fused) {
    for (int j = 0; j < kColumns; j++) c.set(0, j, it.result, sums[j]);
    double *plain = c.value[0], scale[kColumns], total[kColumns];
    int *top = c.power[0], end = std::min(start + it.fused, it.depth);
    if (it.result == kF64) {
      for (int j = 0; j < kColumns; j++) {
        volatile double sum = std::fma(a.value[row][start], b.value[start][j], plain[j]);
        sums[j] = std::bit_cast<uint64_t>(double(sum));
      }
      continue;
    }
    if (it.result == kS32) {
      for (int at = start; at < end; at++)
        for (int j = 0; j < kColumns; j++)
          plain[j] += it.differences ? a.value[row][at] != b.value[at][j]
                                     : a.value[row][at] * b.value[at][j];
      for (int j = 0; j < kColumns; j++)
        sums[j] =
            uint32_t(int64_t(it.saturate ? std::clamp(plain[j], -0x1p31, 0x1p31 - 1) : plain[j]));
      continue;
    }
    for (int j = 0; it.shrink && !start && j < kColumns; j++)
      plain[j] *= power_of_two(-it.shrink), top[j] -= it.shrink;
    for (int at = start; at < end; at++)
      for (int j = 0; j < kColumns; j++)
        top[j] = std::max(top[j], a.power[row][at] + b.power[at][j]);
    for (int j = 0; j < kColumns; j++) {
      scale[j] = power_of_two(it.kept_bits - top[j]);
      total[j] = std::trunc(plain[j] * scale[j]);
    }
    for (int at = start; at < end; at += Group)
      for (int j = 0; j < kColumns; j++) {
        double term = a.value[row][at] * b.value[at][j];
        for (int next = at + 1; next < at + Group; next++)
          term += a.value[row][next] * b.value[next][j];
        total[j] += std::trunc(term * scale[j]);
      }
    for (int j = 0; j < kColumns; j++) {
      double sum = total[j] / scale[j] + 0.0;
      sums[j] = it.result == kF16 ? kHalf.encode(sum) : cut_to_single(sum, it.kept_bits);
    }
  }
}

// The same for any kind of product. A sparse row has the `depths` of its elements.
[[gnu::always_inline]] inline void accumulate_compressed(const Summation& it, const auto& a,
                                                         int row, const Columns& b,
                                                         const uint8_t* depths, uint64_t* sums) {
  Columns picked;
  for (int at = 0; depths && at < it.depth; at++) {
    memcpy(picked.value[at], b.value[depths[at]], sizeof *b.value);
    memcpy(picked.power[at], b.power[depths[at]], sizeof *b.power);
  }
  if (it.in_groups) accumulate<16>(it, a, row, depths ? picked : b, sums);
  else accumulate(it, a, row, depths ? picked : b, sums);
}

}  // namespace cubinkit::matrices
