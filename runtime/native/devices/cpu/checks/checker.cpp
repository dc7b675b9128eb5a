#include "checker.h"

#include "../imports.h"
#include "bounds.h"
#include "races.h"
#include "writes.h"

namespace cubinkit {
namespace {

struct Checker : Observer {
  explicit Checker(const Subject& given) : subject(given) {
    if (wanted_checks() & kRaceCheck) races.emplace(subject);
  }

  void start_block() override {
    if (races) races->start_block();
    writes.flush();
  }
  void pass_barrier(int number, uint32_t warps, bool of_all) override {
    if (races) races->pass_barrier(number, warps, of_all);
  }
  void pass_cluster_barrier() override {
    if (races) races->order_all();
  }
  void deadlock() override {
    if (races) races->deadlock();
  }

  bool excuse_bad_free(void* start) override {
    if (!(wanted_checks() & kMemoryCheck)) return false;
    if (is_new_finding(subject.launch.kernel + " free"))
      report_finding({"a free of " + hex(uintptr_t(start)) +
                          ", which is freed already or is not from a kernel's malloc",
                      "in " + subject.block_text()});
    return true;
  }

  const Subject subject;
  BoundsCheck bounds{subject};
  std::optional<RaceCheck> races;
  WriteLog writes{subject.launch.footprint};
};

Checker& checker() { return static_cast<Checker&>(*current_observer()); }

// A condition's row has a mask in its first word. In one-lane code, `thread` is within a warp.
void check_access(Row* rows, const CheckAccessAttributes& it, const char*, uint32_t mask,
                  uint32_t thread) {
  SiteAccess access = {uint32_t(it.site), it.space, it.access, uint32_t(it.size),
                       uint32_t(it.alignment)};
  checker().bounds.check(access, rows[0], mask & rows[1].words[0], thread);
}

void note_access(Row* rows, const NoteAccessAttributes& it, const char*, uint32_t mask,
                 uint32_t thread) {
  SiteAccess access = {uint32_t(it.site), it.space, it.access, uint32_t(it.size), 1};
  checker().writes.note(access, rows[0], mask & rows[1].words[0]);
  if (access.size)
    checker().races->note(access, rows[0], mask & rows[1].words[0], rows[2].words[0], thread);
}

void note_barrier(Row* rows, const NoteBarrierAttributes& it, const char*, uint32_t mask,
                  uint32_t thread) {
  int lane = *Lanes{mask};
  checker().races->arrive(it.site, rows[0].words[lane], !rows[1].words[lane], mask, thread);
}

}  // namespace

std::unique_ptr<Observer> make_checker(const CheckedLaunch& launch, LaunchInfo& info,
                                       const char* shared) {
  auto made = std::make_unique<Checker>(Subject{launch, info, uintptr_t(shared)});
  info.safe_ranges = made->bounds.safe_ranges();
  return made;
}

void* find_check_import(const std::string& name) {
  Imports imports;
  imports.add_service(check_access);
  imports.add_service(note_access);
  imports.add_service(note_barrier);
  return imports.functions[name];
}

}  // namespace cubinkit
