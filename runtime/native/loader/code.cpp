#include "code.h"

namespace cubinkit {
namespace {

using namespace std::chrono_literals;
// Optimising takes a few times as long as this.
constexpr auto kPatience = 50ms;
constexpr auto kPatiencePerByte = 2us;

}  // namespace

bool Code::can_replace(const Code& other) const {
  return facts.note == other.facts.note && facts.assumptions == other.facts.assumptions &&
         loaded->can_replace(*other.loaded);
}

void Versions::improve_by(std::function<void()> when_hot) {
  quick_ = best_, when_hot_ = std::move(when_hot);
  size_t size = quick_->loaded ? quick_->loaded->size() : 0;
  patience_ = Clock::duration(kPatience + kPatiencePerByte * size).count();
}

void Versions::charge(Clock::duration time) {
  if (patience_.load(std::memory_order_relaxed) <= 0) return;
  Clock::rep left = patience_.fetch_sub(time.count());
  if (left > 0 && left <= time.count()) when_hot_();
}

}  // namespace cubinkit
