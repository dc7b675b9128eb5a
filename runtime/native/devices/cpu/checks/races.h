// The race check: shared memory that warps use in no order, and barriers that threads miss.
#pragma once
#include <array>
#include <memory>
#include <set>

#include "overlaps.h"

namespace cubinkit {

// Each warp has a vector clock. Each cell has the last accesses of up to two warps, of each kind.
// A cell stands for a word of memory until some access takes part of one, and then for a byte.
class RaceCheck {
 public:
  explicit RaceCheck(const Subject& subject);

  void start_block();
  void note(const SiteAccess& access, const Row& addresses, uint32_t lanes, uint32_t changing,
            uint32_t first_thread);
  void arrive(uint32_t site, uint32_t number, bool is_for_all, uint32_t lanes,
              uint32_t first_thread);
  void pass_barrier(int number, uint32_t warps, bool of_all);
  void order_all();
  void deadlock();

 private:
  static constexpr int kKinds = 4, kBarriers = 24;
  using Times = std::array<uint32_t, kMaxWarps>;
  struct Record {
    uint32_t time, site : 22, thread : 10;
  };
  struct Cell {
    Record records[kKinds][2];
    uint32_t writers;
    uint64_t last_note;  // the number of the last call of `follow` that came to it
  };
  struct Barrier {
    Times times;
    uint32_t arrived[kMaxWarps];
  };

  void follow(const SiteAccess& access, const Row& addresses, uint32_t lanes, uint32_t changing,
              uint32_t first_thread);
  void follow_listed();
  void split_cells();
  bool are_all_at_one_site(int number) const;
  void join(Times& into, int warp);
  bool is_unordered(Record earlier, int warp) const;
  void touch(const SiteAccess& access, uint32_t offset, uint32_t thread, bool changes);
  void report_race(const SiteAccess& access, uint32_t offset, uint32_t thread, Record other,
                   Use use);
  bool are_apart(uint32_t barrier_site, uint32_t other) const;
  void check_attendance(int number, bool is_stuck);

  const Subject& subject_;
  int warps_;
  size_t size_;
  uint32_t cell_size_ = 4;
  std::unique_ptr<Cell[], void (*)(void*)> cells_;
  Times clocks_[kMaxWarps] = {};
  Barrier barriers_[kBarriers] = {};
  // Each thread's last barrier, and its last access since the whole block met.
  uint32_t barrier_sites_[kMaxWarps * kWarpSize], access_sites_[kMaxWarps * kWarpSize];
  bool has_diverged_ = false;
  uint64_t notes_ = 0;
  Overlaps overlaps_{size_};
  bool is_following_ = false;  // every access, until the whole block meets
  std::set<std::pair<uint32_t, uint32_t>> reported_;
};

}  // namespace cubinkit
