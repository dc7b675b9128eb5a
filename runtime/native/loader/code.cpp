#include "code.h"

namespace cubinkit {
namespace {

using namespace std::chrono_literals;
// Optimising takes a few times as long as this.
constexpr auto kPatience = 100ms;
constexpr auto kPatiencePerInstruction = 200us;

}  // namespace

Clock::duration patience_with(const Code& code) {
  return kPatience + kPatiencePerInstruction * code.facts.instructions;
}

void Versions::start_with(const Code& first, std::function<void()> when_hot) {
  first_ = &first, when_hot_ = std::move(when_hot);
  patience_ = patience_with(first).count();
}

void Versions::charge(Clock::duration time) {
  if (patience_.load(std::memory_order_relaxed) <= 0) return;
  Clock::rep left = patience_.fetch_sub(time.count());
  if (left > 0 && left <= time.count()) when_hot_();
}

}  // namespace cubinkit
