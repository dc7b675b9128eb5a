// For `cubin-run --hotspots`: looking, now and then, at where tracked code says that it is.
#pragma once
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "grid.h"

namespace cubinkit {

// It serves one launch, and tells the journal at the end.
class Sampler {
 public:
  Sampler(const std::string& kernel, const std::vector<Spot>& spots, bool by_line);
  ~Sampler();
  // The word for a thread that starts its share.
  uint32_t* enter();

 private:
  struct alignas(64) Word {
    uint32_t spot = kNoSpot;
  };
  void watch();

  const std::string& kernel_;
  const std::vector<Spot>& spots_;
  bool by_line_;
  std::vector<uint64_t> counts_;
  std::mutex lock_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::deque<Word> words_;
  pthread_t watcher_;
};

}  // namespace cubinkit
