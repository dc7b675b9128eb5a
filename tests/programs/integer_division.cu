// Quotients and remainders of every width, by variables and by constants.
#include "check.h"

template <class T>
void check() {
  auto as = patterns<T>(20000, 1), bs = patterns<T>(20000, 2), cs = as;
  for (size_t i = 0; i < bs.size(); i++) {
    bs[i] >>= i % (8 * sizeof(T));
    if (bs[i] == 0 || bs[i] == T(-1)) bs[i] = 3;
  }
  AGREE(T, T, a / b);
  AGREE(T, T, a % b);
  AGREE(T, T, a / 7 + a % 1000 + a / 16);
}

int main() {
  check<int32_t>(), check<uint32_t>(), check<int64_t>(), check<uint64_t>(), check<int16_t>();
  return ok();
}
