// Lists what a kernel writes to global memory, for the check of streams.
#pragma once
#include "subject.h"

namespace cubinkit {

// It gathers a block's writes, which seldom are more than a few pieces, before it takes the lock.
class WriteLog {
 public:
  explicit WriteLog(std::shared_ptr<Footprint> footprint) : footprint_(std::move(footprint)) {}
  ~WriteLog() { flush(); }

  // An access of no bytes stands for a fence, or for a write that others may be waiting for.
  void note(const SiteAccess& access, const Row& addresses, uint32_t lanes);
  void flush();

 private:
  std::shared_ptr<Footprint> footprint_;
  RangeMap<bool> written_;
};

}  // namespace cubinkit
