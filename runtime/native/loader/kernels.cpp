// The part of `Module` that gets code for its kernels: quick code first, and better if it is hot.
#include "../checks/checker.h"
#include "../engine/pool.h"
#include "../journal.h"
#include "module.h"

namespace cubinkit {
namespace {

// Further block shapes share one piece of quick code, until they are hot.
constexpr size_t kOwnShapes = 4;

std::string about(const char* kind, const Kernel& kernel, Variant variant) {
  unsigned checks = wanted_checks();
  std::string text = checks ? "checked " + std::to_string(checks) : kind;
  for (uint32_t number : {variant.block[0], variant.block[1], variant.block[2], variant.flags})
    text += " " + std::to_string(number);
  return text + " " + kernel.name;
}

}  // namespace

void Module::read_code(Code& code, std::string_view record) {
  RecordReader in(record);
  if (auto status = Result(in.number())) {
    Failure failure = {status, in.text(), in.number() != 0};
    if (bool lasts = in.number(); !lasts) throw failure;
    code.refusal = {failure, in.text(), in.text(), in.text(), int64_t(in.number())};
    return;
  }
  code.note = in.text();
  code.is_note_urgent = in.number();
  code.from_ptx = in.number();
  code.shared_size = in.number();
  code.mode = Mode(in.number());
  code.width = in.number();
  code.frame_size = in.number();
  code.local_size = in.number();
  code.recursive = in.number();
  code.placed = in.number();
  code.guard_sites = in.number();
  in.each([&] { code.assumptions.push_back({in.number(), in.number(), in.number()}); });
  read_data(in);
  in.each([&] { code.symbols.push_back(reinterpret_cast<uint64_t>(read_place(in))); });
  code.load_text(in);
  if (wanted_checks()) code.checks.emplace(in);
}

const Code& Module::add_code(Kernel& kernel, const Answer& answer) {
  std::list<Code> added(1);
  Code& code = added.front();
  read_code(code, answer.record);
  kernel.code.splice(kernel.code.end(), added);
  if (!code.refusal)
    add_to_perf_map(code.native.text.data(), code.native.text.size(), demangled(kernel.name));
  if (is_profiling())
    JournalEntry("translation", answer.begun)
        .add("name", kernel.name)
        .add("cached", answer.is_cached)
        .add("source", code.refusal    ? "refused"
                       : code.from_ptx ? "PTX"
                                       : "SASS")
        .write();
  return code;
}

const Code& Module::quick_code(Kernel& kernel, Variant variant) {
  auto get = [&](Dim3 shape) {
    return &add_code(kernel, question(about("quick", kernel, {shape, variant.flags})).ask());
  };
  if (kernel.versions.size() < kOwnShapes) return *get(variant.block);
  const Code*& shared = kernel.for_any_shape[variant.flags];
  if (!shared) shared = get({0, 0, 0});
  return shared->refusal ? *get(variant.block) : *shared;
}

void Module::optimize_in_background(Kernel& kernel, Versions& versions, const Question& question) {
  auto work = [this, &kernel, &versions, question, owner = library().weak_from_this()] {
    try {
      Answer answer = question.ask(Question::kInBackground);
      std::shared_ptr alive = owner.lock();
      if (!alive) return;
      std::lock_guard hold(lock_);
      const Code& code = add_code(kernel, answer);
      if (code.refusal) throw code.refusal->failure;
      if (code.is_note_urgent) report(code.note);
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
  Question best = question(about("kernel", kernel, variant));
  std::optional<Answer> answer;
  if (when != "never") answer = when == "always" || best.is_marked() ? best.ask() : best.recall();
  const Code& code = answer ? add_code(kernel, *answer) : quick_code(kernel, variant);
  if (!code.refusal && (code.is_note_urgent || is_verbose())) report(code.note);
  Versions& it = kernel.versions.try_emplace(variant, code).first->second;
  if (!answer)
    it.improve_by([=, this, &kernel, &it] {
      if (when != "never") optimize_in_background(kernel, it, best);
    });
  return it;
}

}  // namespace cubinkit
