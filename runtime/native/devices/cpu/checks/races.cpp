#include "races.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

namespace cubinkit {
namespace {

// For each `Use`, the set of those that it races with.
constexpr uint32_t kConflicts[] = {0b1010, 0b1111, 0b0010, 0b0011};
constexpr uint32_t kAllWarps = ~0u;

void note_site(uint32_t* sites, uint32_t lanes, uint32_t site) {
  if (lanes == ~0u) return void(std::fill_n(sites, kWarpSize, site));
  for (int lane : Lanes{lanes}) sites[lane] = site;
}

std::string threads_text(uint32_t count) {
  return std::to_string(count) + (count == 1 ? " thread" : " threads");
}

}  // namespace

RaceCheck::RaceCheck(const Subject& subject)
    : subject_(subject),
      warps_(round_up(subject.launch.threads(), kWarpSize) / kWarpSize),
      size_(subject.shared_end()),
      cells_(static_cast<Cell*>(calloc(size_ + 4, sizeof(Cell))), free) {
  if (!cells_) throw std::bad_alloc();
}

// The last block's accesses come before all of this one's.
void RaceCheck::start_block() {
  order_all();
  for (Barrier& barrier : barriers_) memset(barrier.arrived, 0, sizeof barrier.arrived);
  has_diverged_ = false;
}

void RaceCheck::split_cells() {
  for (size_t offset = size_; offset--;) cells_[offset] = cells_[offset / cell_size_];
  cell_size_ = 1;
}

// What the warp has done so far comes before `into`.
void RaceCheck::join(Times& into, int warp) {
  for (int each = 0; each < warps_; each++) into[each] = std::max(into[each], clocks_[warp][each]);
  clocks_[warp][warp]++;
}

void RaceCheck::order_all() {
  overlaps_.forget(), is_following_ = false;
  Times all = {};
  std::fill_n(access_sites_, warps_ * kWarpSize, 0);
  for (int warp = 0; warp < warps_; warp++) join(all, warp);
  for (int warp = 0; warp < warps_; warp++) clocks_[warp] = all, clocks_[warp][warp]++;
}

bool RaceCheck::is_unordered(Record earlier, int warp) const {
  return earlier.time > clocks_[warp][earlier.thread / kWarpSize];
}

void RaceCheck::touch(const SiteAccess& access, uint32_t offset, uint32_t thread, bool changes) {
  Cell& cell = cells_[offset >> std::countr_zero(cell_size_)];
  // Many lanes often read one place, and the first stands for them all.
  if (std::exchange(cell.last_note, notes_) == notes_ && access.use == Use::kRead) return;
  int warp = thread / kWarpSize;
  uint32_t conflicts = kConflicts[int(access.use)] & ~(changes ? 0 : 1 << int(Use::kWrite));
  for (int kind : Lanes{conflicts})
    for (Record other : cell.records[kind])
      if (is_unordered(other, warp)) report_race(access, offset, thread, other, Use(kind));
  Record* slots = cell.records[int(access.use)];
  slots[is_unordered(slots[0], warp)] = {clocks_[warp][warp], access.site, thread};
  if (access.use == Use::kWrite) cell.writers = 1u << warp;
  if (access.use == Use::kStrongWrite) cell.writers |= 1u << warp;
}

void RaceCheck::note(const SiteAccess& access, const Row& addresses, uint32_t lanes,
                     uint32_t changing, uint32_t first_thread) {
  note_site(&access_sites_[first_thread], lanes, access.site);
  // A plain store to global memory only shows how far its thread has got.
  if (access.space != Space::kShared && access.use < Use::kPoll) {
    bool any_shared = false;
    for (int lane : Lanes{lanes}) any_shared |= subject_.is_in_cluster(addresses.longs[lane]);
    if (!any_shared) return;
  }
  if (!is_following_ && overlaps_.add(access, addresses, lanes, changing, first_thread)) return;
  follow_listed();
  follow(access, addresses, lanes, changing, first_thread);
}

void RaceCheck::follow_listed() {
  if (std::exchange(is_following_, true)) return;
  for (auto& it : overlaps_.listed) {
    Row addresses;
    std::ranges::copy(it.offsets, addresses.words);
    follow(it.what, addresses, it.lanes, it.changing, it.first_thread);
  }
}

void RaceCheck::follow(const SiteAccess& access, const Row& addresses, uint32_t lanes,
                       uint32_t changing, uint32_t first_thread) {
  int warp = first_thread / kWarpSize;
  uint32_t sources = 0;
  uint64_t previous = UINT64_MAX;
  notes_++;
  for (int lane : Lanes{lanes}) {
    uint64_t offset = access.address(addresses, lane);
    if (access.space != Space::kShared) offset -= subject_.shared;
    if (std::exchange(previous, offset) == offset && access.use == Use::kRead) continue;
    bool is_ours = contains({0, size_}, offset, access.size);
    if (is_ours && (offset | access.size) & (cell_size_ - 1)) split_cells();
    if (access.use < Use::kPoll) {
      for (uint32_t byte = 0; is_ours && byte < access.size; byte += cell_size_)
        touch(access, offset + byte, first_thread + lane, changing >> lane & 1);
      continue;
    }
    // What is seen there may follow from anything that its writers have done.
    if (!is_ours || subject_.cluster_size() > 1) sources = kAllWarps;
    for (uint32_t byte = 0; is_ours && byte < access.size; byte += cell_size_) {
      Cell& cell = cells_[(offset + byte) / cell_size_];
      sources |= cell.writers;
      if (access.use == Use::kSignal) cell.writers |= 1u << warp;
    }
  }
  for (int other : Lanes{sources & ~(1u << warp) & kAllWarps >> (kMaxWarps - warps_)})
    join(clocks_[warp], other);
}

void RaceCheck::report_race(const SiteAccess& access, uint32_t offset, uint32_t thread,
                            Record other, Use use) {
  if (!reported_.insert({access.site, uint32_t(other.site)}).second) return;
  const Site &now = subject_.site(access.site), &before = subject_.site(other.site);
  auto [first, second] = std::minmax(identity_of(now), identity_of(before));
  if (!is_new_finding(subject_.launch.kernel + " race " + first + " " + second)) return;
  int64_t place = offset - subject_.launch.plan.shared_start;
  report_finding(
      {"race in shared memory, at offset " + std::to_string(place), "in " + subject_.block_text(),
       use_text(use) + " by " + subject_.thread_text(other.thread) + " at " + text_of(before),
       use_text(access.use) + " by " + subject_.thread_text(thread) + " at " + text_of(now)});
}

void RaceCheck::arrive(uint32_t site, uint32_t number, bool is_for_all, uint32_t lanes,
                       uint32_t first_thread) {
  // A barrier for only some warps orders their accesses, so from here the clocks count.
  if (!is_for_all) follow_listed();
  Barrier& barrier = barriers_[number % kBarriers];
  join(barrier.times, first_thread / kWarpSize);
  barrier.arrived[first_thread / kWarpSize] |= lanes;
  note_site(&barrier_sites_[first_thread], lanes, site);
}

void RaceCheck::pass_barrier(int number, uint32_t warps, bool of_all) {
  Barrier& barrier = barriers_[number];
  if (of_all) {
    check_attendance(number, false);
    order_all();
    std::ranges::fill(barrier.arrived, 0);
    return;
  }
  for (int warp : Lanes{warps & kAllWarps >> (kMaxWarps - warps_)})
    std::ranges::transform(clocks_[warp], barrier.times, clocks_[warp].begin(), std::ranges::max);
  for (int warp : Lanes{warps}) barrier.arrived[warp] = 0;
}

void RaceCheck::deadlock() {
  for (int number = 0; number < kBarriers; number++) check_attendance(number, true);
}

bool RaceCheck::are_apart(uint32_t one, uint32_t other) const {
  const Site &first = subject_.site(one), &second = subject_.site(other);
  return first.is_aligned && second.is_aligned && identity_of(first) != identity_of(second);
}

bool RaceCheck::are_all_at_one_site(int number) const {
  uint32_t threads = subject_.launch.threads(), arrived = 0, differences = 0;
  for (int warp = 0; warp < warps_; warp++)
    arrived += __builtin_popcount(barriers_[number].arrived[warp]);
  for (uint32_t thread = 0; thread < threads; thread++)
    differences |= barrier_sites_[thread] ^ barrier_sites_[0];
  return arrived == threads && !differences;
}

// After one such finding in a block, its threads are out of step, and the next would mislead.
void RaceCheck::check_attendance(int number, bool is_stuck) {
  if (!is_stuck && are_all_at_one_site(number)) return;
  struct Group {
    uint32_t first, count;
  };
  std::map<uint32_t, Group> groups;
  uint32_t threads = subject_.launch.threads(), absent = 0, first_absent = 0, last = ~0u;
  uint32_t furthest = 0;
  for (uint32_t thread = 0; thread < threads && !has_diverged_; thread++) {
    if (!(barriers_[number].arrived[thread / kWarpSize] >> thread % kWarpSize & 1)) {
      first_absent = absent++ ? first_absent : thread;
      furthest = std::max(furthest, access_sites_[thread]);
      continue;
    }
    uint32_t site = barrier_sites_[thread];
    if (last == ~0u || (site != last && (is_stuck || (!number && are_apart(site, last)))))
      last = site;
    groups.try_emplace(last, Group{thread, 0}).first->second.count++;
  }
  // A thread may return early. It may not go round the barrier and carry on.
  if (groups.empty() || (groups.size() == 1 && furthest <= last && !is_stuck)) return;
  has_diverged_ = !is_stuck;
  if (!is_new_finding(subject_.launch.kernel + " barrier " +
                      identity_of(subject_.site(groups.begin()->first))))
    return;
  std::vector<std::string> lines = {"a barrier that not every thread reaches",
                                    "in " + subject_.block_text()};
  auto whose = [&](Group it) {
    return threads_text(it.count) + ", from " + subject_.thread_text(it.first) + ": ";
  };
  for (auto [site, group] : groups)
    lines.push_back(whose(group) + "waiting at " + text_of(subject_.site(site)));
  if (absent) lines.push_back(whose({first_absent, absent}) + (is_stuck ? "not there" : "exited"));
  report_finding(lines);
}

}  // namespace cubinkit
