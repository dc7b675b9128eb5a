#include "accelerator.h"

#include <map>
#include <mutex>
#include <set>

#include "../process.h"
#include "../record.h"
#include "digest.h"
#include "translator.h"

namespace cubinkit {
namespace {

constexpr size_t kListed = 10;

class Services : public AcceleratorServices {
 public:
  SelfTest self_test() override {
    Reply reply = inquiry(Topic::kSelfTest, "", "").ask().reply;
    if (reply.problem) throw failure_of(*reply.problem);
    return decode<SelfTest>(reply.answer);
  }

  std::optional<std::string> recall(const std::string& key) override {
    std::optional<Answer> found = inquiry(Topic::kKeep, key, "").recall();
    return found ? std::optional(found->reply.answer) : std::nullopt;
  }

  // The translator writes it, as it is that which keeps the cache within its limit.
  void keep(const std::string& key, std::string content) override {
    if (!setting("CUBINKIT_CACHE_PATH").empty())
      inquiry(Topic::kKeep, key, std::move(content)).ask();
  }

 private:
  static Inquiry inquiry(Topic topic, const std::string& key, std::string content) {
    return {std::make_shared<std::string>(std::move(content)), digest(key), {topic}};
  }
};

struct Opening {
  std::once_flag once;
  std::optional<Failure> failure;
};
std::atomic<Accelerator*> opened;

struct Count {
  uint64_t launches = 0;
  std::set<std::string> kernels;
};

struct Tally {
  std::mutex lock;
  Count accelerated, declined;
  std::map<std::string, uint64_t> reasons;
};

std::string launches_text(uint64_t count) {
  return std::to_string(count) + (count == 1 ? " launch" : " launches");
}

std::string count_text(const Count& it) {
  size_t kernels = it.kernels.size();
  return launches_text(it.launches) + " of " + std::to_string(kernels) +
         (kernels == 1 ? " kernel" : " kernels");
}

void print_summary() {
  Tally& tally = immortal<Tally>();
  std::lock_guard hold(tally.lock);
  if (!tally.accelerated.launches && !tally.declined.launches) return;
  report(
      count_text(tally.accelerated) + " ran on " + accelerator()->name() + ", and " +
      (tally.declined.launches ? count_text(tally.declined) + " on the CPU:" : "none on the CPU"));
  size_t most = is_verbose() ? SIZE_MAX : kListed;
  for (size_t listed = 0; auto& [reason, count] : tally.reasons)
    if (listed++ < most) report("  " + launches_text(count) + " of " + reason);
  if (tally.reasons.size() > most)
    report("  and " + std::to_string(tally.reasons.size() - most) + " more, which --verbose lists");
}

}  // namespace

void start_accelerator(bool quiet) {
  Opening& opening = immortal<Opening>();
  std::call_once(opening.once, [&] {
    try {
      opened = open_accelerator(immortal<Services>());
      if (opened) fail_at_exit(print_summary, false);
    } catch (const Failure& failure) {
      opening.failure = {failure.code, failure.message};
      if (!quiet) fail_at_exit();
    }
  });
  if (opening.failure) throw *opening.failure;
}

Accelerator* accelerator() { return opened; }

std::vector<std::string> backends() { return list_backends(immortal<Services>()); }

void count_launch(const std::string& kernel, const std::optional<Declined>& declined) {
  Tally& tally = immortal<Tally>();
  std::lock_guard hold(tally.lock);
  Count& count = declined ? tally.declined : tally.accelerated;
  count.launches++, count.kernels.insert(kernel);
  if (declined) tally.reasons[demangled(kernel) + ": " + declined->reason]++;
}

}  // namespace cubinkit
