#include "checker.h"

#include "../imports.h"
#include "bounds.h"
#include "copies.h"
#include "races.h"
#include "writes.h"

namespace cubinkit {
namespace {

struct Checker : Observer {
  explicit Checker(const Subject& given) : subject(given) {
    if (wanted_checks() & kRaceCheck) races.emplace(subject);
  }

  void start_block() override {
    if (races) races->start_block(), copies.start_block();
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

  void start_bulk_copy(const char* target, size_t size, const char* barrier) override {
    if (races) copies.start_bulk(offset_of(target), size, offset_of(barrier));
  }
  void read_operand(const char* place) override { copies.read_operand(offset_of(place)); }
  uint64_t offset_of(const char* place) const { return uintptr_t(place) - subject.shared; }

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
  CopyCheck copies{subject};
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
  uint32_t lanes = mask & rows[1].words[0];
  if (!lanes) return;
  Checker& checks = checker();
  checks.writes.note(access, rows[0], lanes);
  if (access.size) checks.races->note(access, rows[0], lanes, rows[2].words[0], thread);
  checks.copies.note(access, rows[0], lanes, thread);
}

void note_copy(Row* rows, const NoteCopyAttributes& it, const char*, uint32_t mask,
               uint32_t thread) {
  checker().copies.note_step(it, rows[0], mask & rows[1].words[0], thread);
}

void note_mask(Row* rows, const NoteMaskAttributes& it, const char*, uint32_t mask,
               uint32_t thread) {
  const Subject& subject = checker().subject;
  for (int lane : Lanes{mask}) {
    if (rows->words[lane] >> lane & 1) continue;
    const Site& site = subject.site(it.site);
    if (is_new_finding(subject.launch.kernel + " mask " + identity_of(site)))
      report_finding(
          {"a warp operation whose mask, " + hex(rows->words[lane]) + ", lacks its caller",
           "in " + subject.block_text() + ", " + subject.thread_text(thread + lane),
           "at " + text_of(site)});
    return;
  }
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
  imports.add_service(note_copy);
  imports.add_service(note_mask);
  return imports.functions[name];
}

}  // namespace cubinkit
