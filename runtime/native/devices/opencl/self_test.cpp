#include "self_test.h"

namespace cubinkit::opencl {
namespace {

constexpr char kPassed[] = "passed";

void check_facts(const Chip& chip) {
  if (chip.fact<uint32_t>(kAddressBits) != 64) throw Declined{"its addresses are not of 64 bits"};
  // Before OpenCL 2.0 the query fails, and leaves the zero.
  uint64_t sharing = 0;
  cl().GetDeviceInfo(chip.device, kSvmCapabilities, sizeof sharing, &sharing, nullptr);
  if (!(sharing & kSvmFineGrainSystem))
    throw Declined{"it does not share all of the host's memory (fine-grained system SVM)"};
  if (!(sharing & kSvmAtomics)) throw Declined{"it has no atomics in common with the host"};
  for (std::string extension : {"cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle"})
    if (!chip.has(extension)) throw Declined{"it lacks the extension " + extension};
}

// What is thrown is no verdict, since it may not come again.
std::string run_probes(Chip& chip, const SelfTest& test, uint32_t sub_group_size) {
  Owned program = chip.build(test.source, sub_group_size);
  for (const Probe& probe : test.probes) {
    if (!probe.extension.empty() && !chip.has(probe.extension)) continue;
    Kernel kernel(chip, program.get(), probe.entry);
    std::string results(probe.expected.size(), '\0');
    const char *input = test.input.data(), *output = results.data();
    std::vector<Argument> arguments = {
        {&input, sizeof input}, {&output, sizeof output}, {nullptr, test.local_size}};
    check(kernel.run(arguments, {test.groups, 1, 1}, {test.threads, 1, 1}), "a probe");
    if (results != probe.expected) return "it fails the probe of " + probe.name;
  }
  return kPassed;
}

std::string verdict_on(Chip& chip, AcceleratorServices& services, uint32_t sub_group_size) {
  std::string key = chip.identity + "self-test " + std::to_string(sub_group_size);
  if (std::optional<std::string> known = services.recall(key)) return *known;
  try {
    std::string verdict = run_probes(chip, services.self_test(), sub_group_size);
    services.keep(key, verdict);
    return verdict;
  } catch (const Declined& declined) {
    return declined.reason;
  }
}

}  // namespace

uint32_t examine(Chip& chip, AcceleratorServices& services) {
  check_facts(chip);
  std::string wanted = setting("CUBINKIT_SUB_GROUP_SIZE"), reasons;
  for (uint32_t size : {kWarpSize, 2 * kWarpSize}) {
    if (!wanted.empty() && wanted != std::to_string(size)) continue;
    std::string verdict = verdict_on(chip, services, size);
    if (verdict == kPassed) return size;
    if (!reasons.empty()) reasons += "; ";
    reasons += "with sub-groups of " + std::to_string(size) + ", " + verdict;
  }
  throw Declined{reasons};
}

}  // namespace cubinkit::opencl
