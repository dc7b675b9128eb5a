#include "device.h"

#include "../../findings.h"
#include "../../journal.h"
#include "../../record.h"
#include "../../watchdog.h"
#include "arguments.h"
#include "self_test.h"

namespace cubinkit::opencl {
namespace {

// A kernel that waits for the host would otherwise keep the process from ending.
constexpr auto kGraceAtExit = std::chrono::seconds(1);

struct BuiltKernel : DeviceCode {
  BuiltKernel(Chip& chip, Owned program, OpenClCode code, Extents group,
              std::vector<uint64_t> symbols)
      : facts(std::move(code)),
        group(group),
        symbols(std::move(symbols)),
        program(std::move(program)),
        kernel(chip, this->program.get(), facts.entry),
        own_local_size(kernel.own_local_size()) {
    facts.source = {};
  }

  OpenClCode facts;
  const Extents group;
  const std::vector<uint64_t> symbols;
  const Owned program;
  const Kernel kernel;
  const size_t own_local_size;  // without that of its arguments
};

void require_at_most(size_t count, size_t most, const char* what) {
  if (count > most)
    throw Declined{"it has " + std::to_string(count) + " " + what + ", and the device allows " +
                   std::to_string(most)};
}

std::optional<Failure> run_once(const BuiltKernel& code, const Arguments& given, Extents groups) {
  Status status = code.kernel.run(given.values, groups, code.group);
  if (!status) return {};
  return Failure{CUDA_ERROR_LAUNCH_FAILED,
                 "the device has failed with OpenCL's error " + std::to_string(status)};
}

// Some blocks have run, so it is too late to decline.
std::optional<Failure> run_other_rounds(const BuiltKernel& code, Arguments& given,
                                        const KernelLaunch& launch) try {
  std::atomic<std::optional<Watched::Reason>> stopped;
  Watched watched(launch.time_limit, [&](auto reason) { stopped = reason; }, launch.context_error);
  Clock::time_point last_open = Clock::now();
  while (size_t count = given.messages.has_fault() ? 0 : given.rounds->plan()) {
    if (auto reason = stopped.load()) return why_stopped(*reason);
    if (!is_closing()) last_open = Clock::now();
    if (Clock::now() - last_open > kGraceAtExit)
      return Failure{CUDA_ERROR_LAUNCH_FAILED, "the process is exiting"};
    if (std::optional<Failure> failure = run_once(code, given, {count, 1, 1})) return failure;
  }
  return {};
} catch (const Declined& declined) {
  return Failure{CUDA_ERROR_LAUNCH_FAILED, declined.reason};
}

class OpenClDevice : public Accelerator {
 public:
  OpenClDevice(std::string label, Chip& chip, AcceleratorServices& services)
      : label_(std::move(label)),
        chip_(chip),
        services_(services),
        sub_group_size_(examine(chip, services)),
        local_size_(chip.fact<uint64_t>(kLocalMemorySize)) {}

  const char* backend() const override { return "opencl"; }
  std::string name() const override { return label_; }
  void admit(const KernelLaunch& launch) override;
  std::unique_ptr<DeviceCode> load(const Translation& translation, Dim3 block,
                                   std::vector<uint64_t> symbols) override;
  std::optional<Failure> run(const KernelLaunch& launch) override;

 private:
  void check_needs(const OpenClCode& code, Extents group) const;
  Owned program_of(const OpenClSource& source);

  const std::string label_;
  Chip& chip_;
  AcceleratorServices& services_;
  const uint32_t sub_group_size_;
  const size_t local_size_;
};

void OpenClDevice::admit(const KernelLaunch& launch) {
  static const bool is_checked = wanted_checks();
  if (is_checked) throw Declined{"only the CPU has --check"};
  if (is_tracked(*launch.name)) throw Declined{"only the CPU has --hotspots"};
  if (launch.time_limit.count()) throw Declined{"only the CPU can stop a kernel for --timeout"};
  if (launch.cluster) throw Declined{"the launch has clusters"};
}

void OpenClDevice::check_needs(const OpenClCode& code, Extents group) const {
  if (!code.obstacle.empty()) throw Declined{code.obstacle};
  for (const std::string& extension : code.extensions)
    if (!chip_.has(extension)) throw Declined{"the device lacks " + extension};
  auto most = ask_list<size_t>(cl().GetDeviceInfo, chip_.device, kMaxWorkItemSizes);
  for (size_t axis = 0; axis < group.size(); axis++)
    require_at_most(group[axis], most.at(axis), "threads along an axis");
  size_t size = 0;
  for (auto& each : code.arguments) {
    size_t own = each.kind == ArgumentKind::kParameter ? each.size : sizeof(void*);
    size = round_up(size, own) + own;
  }
  require_at_most(size, chip_.fact<size_t>(kMaxParameterSize), "bytes of parameters");
}

Owned OpenClDevice::program_of(const OpenClSource& source) {
  std::string key = chip_.identity + std::to_string(sub_group_size_) + encode(source);
  if (std::optional<std::string> binary = services_.recall(key))
    if (Owned program = chip_.restore(*binary, source, sub_group_size_)) return program;
  Owned program = chip_.build(source, sub_group_size_);
  services_.keep(key, chip_.binary_of(program.get()));
  return program;
}

std::unique_ptr<DeviceCode> OpenClDevice::load(const Translation& translation, Dim3 block,
                                               std::vector<uint64_t> symbols) {
  InUse use;
  auto code = decode<OpenClCode>(translation.code);
  size_t threads = block[0] * block[1] * block[2];
  Extents group = code.is_row ? Extents{threads, 1, 1} : Extents{block[0], block[1], block[2]};
  check_needs(code, group);
  Owned program = program_of(code.source);
  auto built = std::make_unique<BuiltKernel>(chip_, std::move(program), std::move(code), group,
                                             std::move(symbols));
  require_at_most(threads, built->kernel.max_threads(), "threads in a block");
  size_t size = built->facts.is_row ? built->kernel.sub_group_size(group) : sub_group_size_;
  // For a work-group that does not fill one sub-group, a device may give the work-group's size.
  if (std::min(size, threads) != std::min<size_t>(sub_group_size_, threads))
    throw Declined{"the device's compiler has given it sub-groups of " + std::to_string(size)};
  return built;
}

std::optional<Failure> OpenClDevice::run(const KernelLaunch& launch) {
  InUse use;
  auto& code = static_cast<const BuiltKernel&>(*launch.code);
  Arguments given(launch, code.facts.arguments, code.symbols);
  require_at_most(code.own_local_size + given.shared_size, local_size_, "bytes of shared memory");
  auto [x, y, z] = launch.grid;
  Extents groups = given.rounds ? Extents{given.rounds->plan(), 1, 1} : Extents{x, y, z};
  std::optional<Failure> failure = run_once(code, given, groups);
  if (given.rounds && !failure) failure = run_other_rounds(code, given, launch);
  if (failure) return failure;
  return given.messages.deliver(code.facts.faults, *launch.services);
}

std::string number_of(size_t index) { return "opencl:" + std::to_string(index); }
std::string label_of(size_t index) {
  return number_of(index) + " (" + all_chips()[index]->name + ")";
}

size_t count_chips() {
  if (all_chips().empty()) throw Declined{"the OpenCL loader finds no device"};
  return all_chips().size();
}

}  // namespace

Accelerator* open_device(const std::string& wanted, AcceleratorServices& services) {
  std::string reasons;
  try {
    InUse use;
    for (size_t index = 0; index < count_chips(); index++) {
      if (wanted != "opencl" && wanted != number_of(index)) continue;
      try {
        return new OpenClDevice(label_of(index), *all_chips()[index], services);
      } catch (const Declined& declined) {
        reasons += label_of(index) + " is refused: " + declined.reason + ". ";
      }
    }
    if (reasons.empty()) reasons = "there is no such device. ";
  } catch (const Declined& declined) {
    reasons = declined.reason + ". ";
  }
  throw Failure{CUDA_ERROR_NO_DEVICE, "cannot use the back end " + wanted + ": " + reasons +
                                          "`cubin-run --list-backends` shows what there is"};
}

std::vector<std::string> list_devices(AcceleratorServices& services) {
  std::vector<std::string> lines;
  try {
    InUse use;
    for (size_t index = 0; index < count_chips(); index++) {
      std::string& line = lines.emplace_back(label_of(index));
      try {
        line += ": usable, with sub-groups of " +
                std::to_string(examine(*all_chips()[index], services));
      } catch (const Declined& declined) {
        line += ": refused: " + declined.reason;
      }
    }
  } catch (const Declined& declined) {
    lines.push_back("opencl: " + declined.reason);
  }
  return lines;
}

}  // namespace cubinkit::opencl
