#include "copies.h"

#include <algorithm>

namespace cubinkit {

void CopyCheck::start_block() { words_.clear(), groups_.clear(); }

void CopyCheck::issue(uint64_t offset, uint64_t size, uint32_t owner, Origin origin) {
  uint64_t end = subject_.shared_end();
  if (!contains({0, end}, offset, size)) return;
  words_.resize(end / 4 + 1), groups_.resize(kFirstBarrier + end / kBarrierSize + 1);
  std::fill_n(&words_[offset / 4], size / 4, Word{owner, groups_[owner].closed + 1, origin});
}

void CopyCheck::start_bulk(uint64_t offset, uint64_t size, uint64_t barrier) {
  if (barrier < subject_.shared_end())
    issue(offset, size, kFirstBarrier + barrier / kBarrierSize, service_);
}

void CopyCheck::note_step(const NoteCopyAttributes& it, const Row& offsets, uint32_t lanes,
                          uint32_t first_thread) {
  for (int lane : Lanes{lanes}) {
    Origin origin = {uint32_t(it.site), first_thread + lane};
    if (it.step == CopyStep::kService) return void(service_ = origin);
    if (it.step == CopyStep::kIssue) issue(offsets.words[lane], it.count, origin.thread, origin);
    if (groups_.empty()) continue;
    auto& [closed, finished] = groups_[origin.thread];
    if (it.step == CopyStep::kCommit) closed++;
    if (it.step == CopyStep::kWait)
      finished = std::max<int64_t>(finished, int64_t(closed) - it.count);
  }
}

void CopyCheck::note(const SiteAccess& access, const Row& addresses, uint32_t lanes,
                     uint32_t first_thread) {
  for (int lane : Lanes{words_.empty() ? 0 : lanes}) {
    uint64_t offset = access.address(addresses, lane);
    if (access.space != Space::kShared) offset -= subject_.shared;
    if (!contains({0, subject_.shared_end()}, offset, access.size)) continue;
    if (access.use == Use::kPoll || access.use == Use::kStrongRead) {
      Groups& barrier = groups_[kFirstBarrier + offset / kBarrierSize];
      barrier.finished = ++barrier.closed;
      continue;
    }
    for (uint64_t at = offset; at < offset + access.size; at += 4)
      if (access.use == Use::kRead) read(at, {access.site, first_thread + lane});
      else words_[at / 4] = {};
  }
}

void CopyCheck::read(uint64_t offset, Origin reader) {
  if (offset / 4 >= words_.size()) return;
  auto [owner, group, copier] = words_[offset / 4];
  if (group <= groups_[owner].finished || !reported_.insert({copier.site, reader.site}).second)
    return;
  const Site &copy = subject_.site(copier.site), &now = subject_.site(reader.site);
  std::string identity = " copy " + identity_of(copy) + " " + identity_of(now);
  if (!is_new_finding(subject_.launch.kernel + identity)) return;
  int64_t place = offset - subject_.launch.plan.shared_start;
  report_finding(
      {"shared memory is read before its copy was waited for, at offset " + std::to_string(place),
       "in " + subject_.block_text(),
       "copy by " + subject_.thread_text(copier.thread) + " at " + text_of(copy),
       "read by " + subject_.thread_text(reader.thread) + " at " + text_of(now)});
}

}  // namespace cubinkit
