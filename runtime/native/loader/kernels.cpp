// The part of `Module` that gets code for its kernels: the first tier's, and better if it is hot.
#include <algorithm>

#include "../findings.h"
#include "../journal.h"
#include "../record.h"
#include "../threads.h"
#include "accelerator.h"
#include "module.h"

namespace cubinkit {
namespace {

std::string when_to_optimize() {
  return wanted_checks() || is_set("CUBINKIT_SWAP_TIERS") ? "always" : setting("CUBINKIT_OPTIMIZE");
}

void note_translation(const Kernel& kernel, const Code& code, const Answer& answer) {
  if (!is_profiling()) return;
  JournalEntry("translation", answer.begun)
      .add("name", kernel.name)
      .add("cached", answer.is_cached)
      .add("source", code.refusal          ? "refused"
                     : code.facts.from_ptx ? "PTX"
                                           : "SASS")
      .write();
}

}  // namespace

Inquiry Module::about(const Kernel& kernel, const char* backend, Variant variant,
                      const Known& known, std::optional<Callee> callee) const {
  Question question = {Topic::kKernel, arch_};
  question.backend = backend, question.kernel = kernel.name, question.callee = callee;
  question.variant = variant, question.checks = wanted_checks();
  question.known = known, question.tracked = variant != Variant{} && is_tracked(kernel.name);
  return {image_, digest_, question};
}

std::vector<uint64_t> Module::link(Translation& translation) {
  add_data(translation.data);
  std::vector<uint64_t> symbols;
  for (const Place& place : translation.symbols) symbols.push_back(uintptr_t(address_of(place)));
  return symbols;
}

void Module::load(Code& code, const Kernel& kernel, const Reply& reply) {
  if (reply.problem && !reply.problem->lasts) throw failure_of(*reply.problem);
  if ((code.refusal = reply.problem)) return;
  Translation& it = code.facts = decode<Translation>(reply.answer);
  code.loaded = active_device().load(kernel.name, it, link(it));
  std::string().swap(it.code), it.data = {};
}

const Code& Module::add_code(Kernel& kernel, const Answer& answer) {
  std::list<Code> added(1);
  Code& code = added.front();
  load(code, kernel, answer.reply);
  if (std::optional image = code.facts.far_image)
    code.loaded->find_function = [=, this, &kernel](uint32_t address) -> const DeviceCode& {
      return load_function(kernel, {*image, address});
    };
  kernel.code.splice(kernel.code.end(), added);
  note_translation(kernel, code, answer);
  return code;
}

void Module::optimize_in_background(Kernel& kernel, const Inquiry& inquiry, Receiver receive) {
  auto work = [this, &kernel, receive, inquiry, owner = library().weak_from_this()] {
    try {
      Answer answer = inquiry.ask(Inquiry::kInBackground);
      std::shared_ptr alive = owner.lock();
      if (!alive) return;
      std::lock_guard hold(lock_);
      const Code& code = add_code(kernel, answer);
      if (code.refusal && kernel.first_tier && kernel.first_tier->facts.far_image) return;
      if (code.refusal) throw failure_of(*code.refusal);
      if (code.facts.is_note_urgent) report(code.facts.note);
      receive(code);
    } catch (const Failure& failure) {
      report("a kernel stays unoptimised: " + failure.message);
    } catch (const std::exception& error) {
      report(std::string("a kernel stays unoptimised: ") + error.what());
    }
  };
  try {
    start_detached(work);
  } catch (const std::system_error&) {
    // It stays in the first tier.
  }
}

const Code& Module::add_announced(Kernel& kernel, const Answer& answer) {
  const Code& code = add_code(kernel, answer);
  if (!code.refusal && (code.facts.is_note_urgent || is_verbose())) report(code.facts.note);
  return code;
}

const Code& Module::first_tier(Kernel& kernel) {
  if (kernel.first_tier) return *kernel.first_tier;
  Answer answer = about(kernel, active_device().first_tier()).ask();
  return *(kernel.first_tier = &add_announced(kernel, answer));
}

const DeviceCode& Module::load_function(Kernel& kernel, Callee callee) {
  Answer answer = about(kernel, active_device().first_tier(), {}, {}, callee).ask();
  std::lock_guard hold(lock_);
  const Code& code = add_code(kernel, answer);
  if (code.refusal) throw failure_of(*code.refusal);
  return *code.loaded;
}

Versions& Module::versions(Kernel& kernel, Variant variant) {
  std::lock_guard hold(lock_);
  if (auto found = kernel.versions.find(variant); found != kernel.versions.end())
    return found->second;
  bool swaps = is_set("CUBINKIT_SWAP_TIERS");
  std::string when = when_to_optimize();
  Inquiry best = about(kernel, active_device().backend(), variant);
  std::optional<Answer> answer;
  if (when != "never") answer = when == "always" ? best.ask() : best.recall();
  bool is_optimized = answer && !answer->reply.problem;
  // The first tier may take a kernel with far calls that native code cannot, but it has no checks.
  if (!is_optimized && when == "always")
    is_optimized = wanted_checks() || !first_tier(kernel).facts.far_image;
  const Code* optimized = is_optimized ? &add_announced(kernel, *answer) : nullptr;
  const Code* first = !optimized || swaps ? &first_tier(kernel) : nullptr;

  Versions& it = kernel.versions[variant];
  it.always_swaps = swaps;
  if (optimized) it.set_optimized(*optimized);
  if (!first) return it;
  bool improves = when != "never" && !answer && !first->refusal;
  // What was hot when an earlier run ended is taken up again at once.
  bool was_hot = improves && best.is_marked();
  auto receive = [&kernel, &it](const Code& code) {
    it.set_optimized(code);
    if (is_verbose())
      report("kernel " + demangled(kernel.name) + " is optimised from its next block");
  };
  it.start_with(*first, [=, this, &kernel] {
    if (improves && !was_hot) optimize_in_background(kernel, best, receive);
  });
  if (was_hot) optimize_in_background(kernel, best, receive);
  return it;
}

Code Module::load_accelerated(const Kernel& kernel, Dim3 block) {
  Answer answer = about(kernel, accelerator()->backend(), {block}).ask();
  if (auto& problem = answer.reply.problem) {
    if (!problem->lasts) throw failure_of(*problem);
    throw Declined{problem->reason};
  }
  Code code = {{}, {}, decode<Translation>(answer.reply.answer)};
  Translation& it = code.facts;
  // Its symbols are whole sections, and a library's copy has only parts of those in common.
  auto is_managed = [](auto& each) { return each.second.managed; };
  if (library_ && !it.symbols.empty() && std::ranges::any_of(variables_, is_managed))
    throw Declined{"its module shares managed variables among several GPUs"};
  code.loaded = accelerator()->load(it, block, link(it));
  std::string().swap(it.code), it.data = {};
  note_translation(kernel, code, answer);
  if (it.is_note_urgent || is_verbose()) report(it.note);
  return code;
}

const Code& Module::accelerated(Kernel& kernel, Dim3 block) {
  std::lock_guard hold(lock_);
  try {
    if (!kernel.accelerated.contains(block))
      kernel.accelerated.emplace(block, load_accelerated(kernel, block));
  } catch (const Declined& declined) {
    kernel.accelerated.emplace(block, declined);
  }
  const Accelerated& found = kernel.accelerated.at(block);
  if (auto* declined = std::get_if<Declined>(&found)) throw *declined;
  return std::get<Code>(found);
}

void Module::charge(Kernel& kernel, Variant variant, Versions& versions, const Known& known,
                    Clock::duration time) {
  const Code& general = *versions.optimized();
  SpecialVersions::Need need = versions.special.charge(known, time, patience_with(general));
  if (need == SpecialVersions::kNothing) return;
  Inquiry inquiry = about(kernel, active_device().backend(), variant, known);
  auto receive = [&kernel, &versions, &general, known](const Code& code) {
    if (code.refusal || code.facts.note != general.facts.note) return;
    versions.special.add(known, code);
    if (is_verbose())
      report("kernel " + demangled(kernel.name) + " is optimised for these arguments");
  };
  if (need == SpecialVersions::kCompile) return optimize_in_background(kernel, inquiry, receive);
  // Whoever times the launches that follow the first must not find the compiler among them.
  bool waits = need == SpecialVersions::kFirstLook && when_to_optimize() == "always";
  try {
    std::optional<Answer> answer = waits ? inquiry.ask() : inquiry.recall();
    std::lock_guard hold(lock_);
    if (answer) receive(add_code(kernel, *answer));
  } catch (const Failure& failure) {
    report("a kernel keeps its general code: " + failure.message);
  }
}

}  // namespace cubinkit
