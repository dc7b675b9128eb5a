#include "formats.h"

#include <algorithm>

#include "../base.h"

namespace cubinkit {
namespace {

using enum TexelFormat::Kind;
using enum TexelFormat::Compression;

// The numbers of a format for arrays and for views. Without channels, an array may have 1, 2 or 4,
// and views have three numbers in a row.
struct Row {
  unsigned for_arrays, for_views;
  TexelFormat format;
};
constexpr TexelFormat integers(TexelFormat::Kind kind, int size) {
  return {kind, size, 0, kNone, false, true};
}
constexpr Row kFormats[] = {
    {0x01, 0x01, integers(kUnsigned, 1)},  {0x02, 0x07, integers(kUnsigned, 2)},
    {0x03, 0x0d, integers(kUnsigned, 4)},  {0x08, 0x04, integers(kSigned, 1)},
    {0x09, 0x0a, integers(kSigned, 2)},    {0x0a, 0x10, integers(kSigned, 4)},
    {0x10, 0x13, {kFloat, 2, 0}},          {0x20, 0x16, {kFloat, 4, 0}},
    {0x91, 0x19, {kUnsigned, 1, 4, kBc1}}, {0x92, 0, {kUnsigned, 1, 4, kBc1, true}},
    {0x93, 0x1a, {kUnsigned, 1, 4, kBc2}}, {0x94, 0, {kUnsigned, 1, 4, kBc2, true}},
    {0x95, 0x1b, {kUnsigned, 1, 4, kBc3}}, {0x96, 0, {kUnsigned, 1, 4, kBc3, true}},
    {0x97, 0x1c, {kUnsigned, 1, 1, kBc4}}, {0x98, 0x1d, {kSigned, 1, 1, kBc4}},
    {0x99, 0x1e, {kUnsigned, 1, 2, kBc5}}, {0x9a, 0x1f, {kSigned, 1, 2, kBc5}},
    {0x9b, 0x20, {kUnsigned, 2, 3, kBc6}}, {0x9c, 0x21, {kSigned, 2, 3, kBc6}},
    {0x9d, 0x22, {kUnsigned, 1, 4, kBc7}}, {0x9e, 0, {kUnsigned, 1, 4, kBc7, true}},
};
// The normalized integers follow: unsigned and signed, of one and two bytes, in 1, 2 and 4
// channels.
constexpr unsigned kFirstNormalized = 0xc0, kNormalizedFormats = 12;

TexelFormat with_size(TexelFormat it) {
  bool is_small = it.compression == kBc1 || it.compression == kBc4;
  it.element_size = !it.compression ? it.channels * it.channel_size : is_small ? 8 : 16;
  return it;
}

}  // namespace

TexelFormat array_format(unsigned format, unsigned channels) {
  TexelFormat found;
  auto row = std::ranges::find(kFormats, format, &Row::for_arrays);
  if (row != std::end(kFormats)) found = row->format;
  else if (unsigned index = format - kFirstNormalized; index < kNormalizedFormats)
    found = {index < 6 ? kUnsigned : kSigned, int(index / 3 % 2 + 1), 1 << index % 3};
  else refuse("array format " + hex(format) + " is");
  if (!found.channels) {
    require(channels == 1 || channels == 2 || channels == 4, "there must be 1, 2 or 4 channels");
    found.channels = channels;
  }
  require(unsigned(found.channels) == channels, "the format has another number of channels");
  return with_size(found);
}

TexelFormat view_format(unsigned format) {
  for (auto [for_arrays, first, found] : kFormats) {
    if (!first || format - first >= (found.channels ? 1 : 3)) continue;
    if (!found.channels) found.channels = 1 << (format - first);
    return with_size(found);
  }
  reject("the format of the view is unknown");
}

}  // namespace cubinkit
