// For `cubin-run --hotspots`: looking, now and then, at where tracked code says that it is.
#pragma once
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "../../contract.h"

namespace cubinkit {

// It serves one launch, and tells the journal at the end.
class Sampler {
 public:
  Sampler(const std::string& kernel, const std::vector<Spot>& spots);
  ~Sampler();
  // The word for a thread that starts its share. The thread leaves `kNowhere` there.
  uint32_t* enter();
  static constexpr uint32_t kNowhere = ~0u;

 private:
  struct alignas(64) Word {
    uint32_t spot = kNowhere;
  };
  void watch();

  const std::string& kernel_;
  const std::vector<Spot>& spots_;
  std::vector<uint64_t> counts_;
  std::mutex lock_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::deque<Word> words_;
  pthread_t watcher_;
};

}  // namespace cubinkit
