#include "special.h"

#include <cstring>

namespace cubinkit {
namespace {

using namespace std::chrono_literals;
constexpr size_t kMostAccounts = 256;
// Arguments that never come again, such as a loop's counter, must not keep the compiler busy.
constexpr int kMostVersions = 32, kMostUnused = 8;
constexpr auto kWorthALook = 250us;

template <class T>
T read(const char* place) {
  T value;
  memcpy(&value, place, sizeof value);
  return value;
}

}  // namespace

Known known_words(std::span<const ArgumentUse> uses, const char* parameters, Dim3 grid) {
  Known known;
  Range zone = active_device().zone();
  for (size_t at = 0; at < uses.size(); at++) {
    auto [offset, size, bits, low, span, inner] = uses[at];
    if (offset >= kGridOffset) {
      known.push_back({offset, grid[(offset - kGridOffset) / sizeof(uint32_t)]});
      continue;
    }
    auto word = read<uint32_t>(parameters + offset);
    auto whole = read<int64_t>(parameters + offset / sizeof(int64_t) * sizeof(int64_t));
    bool is_wide = size == sizeof whole;
    if (inner) {
      at += word - low <= span ? 0 : inner;
    } else if (is_wide ? whole == int32_t(whole) : !contains(zone, whole)) {
      known.push_back({offset, word & bits});
      if (is_wide) known.push_back({offset + uint32_t(sizeof word), uint32_t(whole >> 32)});
    }
  }
  return known;
}

const Code* SpecialVersions::find(const Known& known) {
  std::lock_guard hold(lock_);
  auto found = accounts_.find(known);
  if (found == accounts_.end() || !found->second.code) return nullptr;
  unused_ -= !std::exchange(found->second.was_used, true);
  return found->second.code;
}

void SpecialVersions::add(const Known& known, const Code& code) {
  std::lock_guard hold(lock_);
  Account& it = accounts_[known];
  if (std::exchange(it.met, kCompile) != kCompile) made_++, unused_++;
  it.code = &code;
}

SpecialVersions::Need SpecialVersions::charge(const Known& known, Clock::duration time,
                                              Clock::duration patience) {
  std::lock_guard hold(lock_);
  if (made_ >= kMostVersions || unused_ >= kMostUnused) return kNothing;
  if (accounts_.size() >= kMostAccounts)
    std::erase_if(accounts_, [](auto& each) { return each.second.met != kCompile; });
  Account& it = accounts_[known];
  it.spent += time, it.launches++;
  if (it.met == kNothing && it.spent >= kWorthALook)
    return it.met = it.launches == 1 ? kFirstLook : kLook;
  if (it.met == kCompile || it.launches < 2 || it.spent < patience) return kNothing;
  made_++, unused_++;
  return it.met = kCompile;
}

}  // namespace cubinkit
