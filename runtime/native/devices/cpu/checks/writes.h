// Lists what a kernel writes to global memory, for the check of streams.
#pragma once
#include "subject.h"

namespace cubinkit {

// It gathers the writes of one host thread's blocks, and joins them before it takes the lock.
class WriteLog {
 public:
  explicit WriteLog(std::shared_ptr<Footprint> footprint) : footprint_(std::move(footprint)) {}
  ~WriteLog() { flush(); }

  // An access of no bytes stands for a fence, or for a write that others may be waiting for.
  void note(const SiteAccess& access, const Row& addresses, uint32_t lanes);

 private:
  void flush();

  std::shared_ptr<Footprint> footprint_;
  std::vector<Range> written_;
};

}  // namespace cubinkit
