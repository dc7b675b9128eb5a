// The part of `Module` that gets code for its kernels: quick code first, and better if it is hot.
#include "../findings.h"
#include "../journal.h"
#include "../record.h"
#include "../threads.h"
#include "module.h"

namespace cubinkit {
namespace {

// Further block shapes share one piece of quick code, until they are hot.
constexpr size_t kOwnShapes = 4;

}  // namespace

Inquiry Module::about(const Kernel& kernel, Variant variant, bool quick) const {
  Question question = {Topic::kKernel, arch_};
  question.device = active_device().name(), question.kernel = kernel.name;
  question.variant = variant, question.quick = quick, question.checks = wanted_checks();
  return {image_, digest_, question};
}

void Module::load(Code& code, const Kernel& kernel, const Reply& reply) {
  if (reply.problem && !reply.problem->lasts) throw failure_of(*reply.problem);
  if ((code.refusal = reply.problem)) return;
  Translation& it = code.facts = decode<Translation>(reply.answer);
  add_data(it.data);
  std::vector<uint64_t> symbols;
  for (const Place& place : it.symbols) symbols.push_back(uintptr_t(address_of(place)));
  code.loaded = active_device().load(kernel.name, it, std::move(symbols));
  std::string().swap(it.code), it.data = {};
}

const Code& Module::add_code(Kernel& kernel, const Answer& answer) {
  std::list<Code> added(1);
  Code& code = added.front();
  load(code, kernel, answer.reply);
  kernel.code.splice(kernel.code.end(), added);
  if (is_profiling())
    JournalEntry("translation", answer.begun)
        .add("name", kernel.name)
        .add("cached", answer.is_cached)
        .add("source", code.refusal          ? "refused"
                       : code.facts.from_ptx ? "PTX"
                                             : "SASS")
        .write();
  return code;
}

const Code& Module::quick_code(Kernel& kernel, Variant variant) {
  auto get = [&](Variant it) { return &add_code(kernel, about(kernel, it, true).ask()); };
  if (kernel.versions.size() < kOwnShapes) return *get(variant);
  Variant any_shape = {{0, 0, 0}, variant.in_clusters, variant.exact};
  const Code*& shared = kernel.for_any_shape[any_shape];
  if (!shared) shared = get(any_shape);
  return shared->refusal ? *get(variant) : *shared;
}

void Module::optimize_in_background(Kernel& kernel, Versions& versions, const Inquiry& inquiry) {
  auto work = [this, &kernel, &versions, inquiry, owner = library().weak_from_this()] {
    try {
      Answer answer = inquiry.ask(Inquiry::kInBackground);
      std::shared_ptr alive = owner.lock();
      if (!alive) return;
      std::lock_guard hold(lock_);
      const Code& code = add_code(kernel, answer);
      if (code.refusal) throw failure_of(*code.refusal);
      if (code.facts.is_note_urgent) report(code.facts.note);
      const char* start = code.can_replace(versions.best()) ? "block" : "launch";
      versions.replace(code);
      if (is_verbose())
        report("kernel " + demangled(kernel.name) + " is optimised from its next " + start);
    } catch (const Failure& failure) {
      report("a kernel stays unoptimised: " + failure.message);
    } catch (const std::exception& error) {
      report(std::string("a kernel stays unoptimised: ") + error.what());
    }
  };
  try {
    start_detached(work);
  } catch (const std::system_error&) {
    // It stays quick code.
  }
}

Versions& Module::versions(Kernel& kernel, Variant variant) {
  std::lock_guard hold(lock_);
  if (auto found = kernel.versions.find(variant); found != kernel.versions.end())
    return found->second;
  std::string when = wanted_checks() ? "always" : setting("CUBINKIT_OPTIMIZE");
  Inquiry best = about(kernel, variant, false);
  std::optional<Answer> answer;
  if (when != "never") answer = when == "always" || best.is_marked() ? best.ask() : best.recall();
  const Code& code = answer ? add_code(kernel, *answer) : quick_code(kernel, variant);
  if (!code.refusal && (code.facts.is_note_urgent || is_verbose())) report(code.facts.note);
  Versions& it = kernel.versions.try_emplace(variant, code).first->second;
  if (!answer)
    it.improve_by([=, this, &kernel, &it] {
      if (when != "never") optimize_in_background(kernel, it, best);
    });
  return it;
}

}  // namespace cubinkit
