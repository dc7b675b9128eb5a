#include "sampler.h"

#include "../../journal.h"
#include "../../threads.h"

namespace cubinkit {

constexpr auto kInterval = std::chrono::microseconds(100);

Sampler::Sampler(const std::string& kernel, const std::vector<Spot>& spots, bool by_line)
    : kernel_(kernel), spots_(spots), by_line_(by_line), counts_(spots.size()) {
  watcher_ = start_thread([this] { watch(); });
}

Sampler::~Sampler() {
  std::unique_lock hold(lock_);
  has_ended_ = true;
  hold.unlock(), ended_.notify_one();
  pthread_join(watcher_, nullptr);
  for (size_t at = 0; at < spots_.size(); at++)
    if (counts_[at])
      JournalEntry("spot")
          .add("kernel", kernel_)
          .add("address", spots_[at].address)
          .add("by_line", by_line_)
          .add("how", spots_[at].how)
          .add("samples", counts_[at])
          .write();
}

uint32_t* Sampler::enter() {
  std::lock_guard hold(lock_);
  return &words_.emplace_back().spot;
}

void Sampler::watch() {
  std::unique_lock hold(lock_);
  while (!ended_.wait_for(hold, kInterval, [&] { return has_ended_; }))
    for (Word& word : words_)
      if (uint32_t spot = std::atomic_ref(word.spot); spot != kNoSpot) counts_[spot]++;
}

}  // namespace cubinkit
