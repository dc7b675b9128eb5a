#include "multicast.h"

#include <cstring>

#include "atomics.h"
#include "fault.h"
#include "grid.h"
#include "imports.h"
#include "numbers.h"

namespace cubinkit {
namespace {

using Quad = uint32_t __attribute__((vector_size(16)));

// The copies of an access. Neighbouring lanes mostly have the same ones.
class Places {
 public:
  // False unless the address is a multicast one.
  bool find(uint64_t address, uint32_t size, bool writes) {
    auto& find_copies = running_block().grid.find_copies;
    if (!contains(copies_.range, address) && find_copies) copies_ = find_copies(address, writes);
    if (copies_.count && address % size)
      abort_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address", address);
    offset_ = address - copies_.range.start;
    return copies_.count;
  }
  int count() const { return copies_.count; }
  char* operator[](int index) const { return copies_.starts[index] + offset_; }

 private:
  Copies copies_ = {};
  uint64_t offset_ = 0;
};

// Another thread must see an access whole.
template <class T>
void move_as(void* target, const void* source) {
  using Any [[gnu::may_alias]] = T;
  *static_cast<volatile Any*>(target) = *static_cast<const volatile Any*>(source);
}

void move_whole(void* target, const void* source, uint32_t size) {
  auto* move = size == 16  ? move_as<Quad>
               : size == 8 ? move_as<uint64_t>
               : size == 4 ? move_as<uint32_t>
               : size == 2 ? move_as<uint16_t>
                           : move_as<uint8_t>;
  move(target, source);
}

using Element = MulticastElement;
using enum MulticastReduction;

// In the order of `MULTICAST_ELEMENTS`. A narrow float may be summed in a `wide` format.
struct ElementFacts {
  uint32_t size;
  const FloatFormat *format = nullptr, *wide = nullptr;
};
constexpr ElementFacts kElements[] = {{4},
                                      {4},
                                      {8},
                                      {8},
                                      {8},
                                      {4, &kSingle, &kSingle},
                                      {2, &kHalf, &kSingle},
                                      {2, &kBfloat, &kSingle},
                                      {1, &kE5M2, &kHalf},
                                      {1, &kE4M3, &kHalf}};

uint64_t combine_bits(const MulticastLoadAttributes& it, uint64_t x, uint64_t y) {
  bool is_less = it.element == Element::kS32   ? int32_t(x) < int32_t(y)
                 : it.element == Element::kS64 ? int64_t(x) < int64_t(y)
                                               : x < y;
  switch (it.operation) {
    case kMin: return is_less ? x : y;
    case kMax: return is_less ? y : x;
    case kAnd: return x & y;
    case kOr: return x | y;
    case kXor: return x ^ y;
    case kAdd: break;
  }
  if (it.element != Element::kF64) return x + y;
  return std::bit_cast<uint64_t>(std::bit_cast<double>(x) + std::bit_cast<double>(y));
}

// The PTX ISA does not say whether a sum of 8-bit floats saturates.
uint32_t rounded(const FloatFormat& format, double number, bool is_byte) {
  uint32_t code = format.encode(number);
  if (is_byte && std::isfinite(number) && !std::isfinite(format.decode(code)))
    abort_kernel(CUDA_ERROR_NOT_SUPPORTED, "a multimem sum that overflows an 8-bit float");
  return code;
}

uint64_t reduce(const MulticastLoadAttributes& it, std::span<const uint64_t> codes) {
  auto [size, format, wide] = kElements[int(it.element)];
  if (!format) {
    uint64_t result = codes[0];
    for (uint64_t each : codes.subspan(1)) result = combine_bits(it, result, each);
    return result;
  }
  const FloatFormat& between = it.widened ? *wide : *format;
  double result = format->decode(codes[0]);
  for (uint64_t each : codes.subspan(1)) {
    double next = format->decode(each);
    result = it.operation == kMin   ? least(result, next)
             : it.operation == kMax ? most(result, next)
                                    : between.decode(rounded(between, result + next, size == 1));
  }
  return rounded(*format, result, size == 1);
}

void multicast_load(Row* rows, const MulticastLoadAttributes& it, const char*, uint32_t mask,
                    uint32_t) {
  Row addresses = rows[0];
  Places places;
  uint32_t size = 4 * it.words, step = kElements[int(it.element)].size;
  for (int lane : Lanes{mask}) {
    if (!places.find(addresses.longs[lane], size, false))
      abort_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "a multimem load from no multicast memory, at",
                   addresses.longs[lane]);
    alignas(Quad) char found[Copies::kMost][sizeof(Quad)], result[sizeof(Quad)];
    for (int copy = 0; copy < places.count(); copy++) move_whole(found[copy], places[copy], size);
    for (uint32_t at = 0; at < size; at += step) {
      uint64_t codes[Copies::kMost] = {};
      for (int copy = 0; copy < places.count(); copy++)
        memcpy(&codes[copy], found[copy] + at, step);
      uint64_t code = reduce(it, {codes, size_t(places.count())});
      memcpy(result + at, &code, step);
    }
    for (uint32_t at = 0; at < size; at += 4) memcpy(&rows[at / 4].words[lane], result + at, 4);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

void multicast_write(Row* rows, const MulticastWriteAttributes& it, const char*, uint32_t mask,
                     uint32_t) {
  uint32_t lanes = 0;
  for (int lane : Lanes{mask}) lanes |= rows[1].words[lane] << lane;
  uint32_t done = write_multicast(rows, it.operation, it.size, lanes);
  for (int lane = 0; lane < kWarpSize; lane++) rows[0].words[lane] = done >> lane & 1;
}

}  // namespace

uint32_t write_multicast(const Row* rows, Update operation, uint32_t size, uint32_t lanes) {
  Places places;
  uint32_t done = 0;
  for (int lane : Lanes{lanes}) {
    if (!places.find(rows[0].longs[lane], size, true)) continue;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    alignas(Quad) uint32_t words[4] = {};
    for (uint32_t at = 0; at < size; at += 4) words[at / 4] = rows[2 + at / 4].words[lane];
    for (int copy = 0; copy < places.count(); copy++)
      if (operation == Update::kCopy) move_whole(places[copy], words, size);
      else update_atomically(operation, size, places[copy], words);
    done |= 1u << lane;
  }
  return done;
}

void add_multicast_imports(Imports& imports) {
  imports.add_service(multicast_load);
  imports.add_service(multicast_write);
}

}  // namespace cubinkit
