// What the program has asked to happen before what, however the work happens to run. These are
// vector clocks with an entry for each stream. They are kept only for `--check race`.
#pragma once
#include <map>

#include "../findings.h"
#include "../timeline.h"

namespace cubinkit {

inline bool are_streams_checked() { return wanted_checks() & kRaceCheck; }

// By stream id, how many of its steps lie before some point.
using Progress = std::map<uint64_t, uint64_t>;

// A step of a stream.
struct Stamp {
  uint64_t stream, count;

  bool is_in(const Progress& progress) const {
    auto found = progress.find(stream);
    return found != progress.end() && found->second >= count;
  }
};

struct ContextOrder {
  Progress ends[Timeline::kIndependent + 1];  // of its streams of each kind
  Progress awaited;                           // by every stream
};

struct StreamOrder {
  StreamOrder(ContextOrder& context, Timeline::Order kind, uint64_t id)
      : context(context), kind(kind), id(id) {}
  // Adds a step that waits for `after`. Returns what lies before its end.
  Progress advance(const Progress& after = {});

  ContextOrder& context;
  const Timeline::Order kind;
  const uint64_t id;
  uint64_t count = 0;
  Progress end;
};

Progress end_of(const ContextOrder& context);
void await_in_all_streams(ContextOrder& context, const Progress& progress);

// What the host knows to be past. All its threads count as one, since they may tell each other.
void add_to_known(const Progress& progress);
bool is_known(Stamp stamp);

}  // namespace cubinkit
