#include "arguments.h"

#include <algorithm>

namespace cubinkit::opencl {

// For all launches, since two that run at once may use one address.
static uint32_t locks[kSequenceLocks];

Arguments::Arguments(const KernelLaunch& launch, const std::vector<OpenClArgument>& wanted,
                     std::span<const uint64_t> symbols)
    : launch_(launch), symbols_(symbols), dynamic_size_(launch.dynamic_shared_size) {
  for (auto [kind, unit, size] : wanted)
    if (kind == ArgumentKind::kShared) shared_size = size + round_up(dynamic_size_, unit);
  for (auto& each : wanted) values.push_back(value_of(each));
}

Argument Arguments::pointer(void* address) {
  return {&addresses_.emplace_back(address), sizeof address};
}

void* Arguments::copy_parameters(size_t size) {
  parameters_.resize(round_up(size, sizeof(Line)) / sizeof(Line));
  std::ranges::copy(launch_.parameters, reinterpret_cast<char*>(parameters_.data()));
  return parameters_.data();
}

void* Arguments::ticket() {
  auto [x, y, z] = launch_.grid;
  if (uint64_t(x) * y * z > UINT32_MAX)
    throw Declined{"its blocks must start in order, and are too many to number"};
  return &ticket_;
}

Argument Arguments::value_of(const OpenClArgument& argument) {
  auto [kind, place, size] = argument;
  switch (kind) {
    case ArgumentKind::kParameter: return {&launch_.parameters[place], size};
    case ArgumentKind::kParameters: return pointer(copy_parameters(size));
    case ArgumentKind::kSection: return {&symbols_[place], size};
    case ArgumentKind::kDynamicSharedSize: return {&dynamic_size_, size};
    case ArgumentKind::kShared: return {nullptr, shared_size};
    case ArgumentKind::kTicket: return pointer(ticket());
    case ArgumentKind::kRound: return pointer(rounds.emplace(launch_, place, shared_size).record());
    case ArgumentKind::kLocks: return pointer(locks);
    case ArgumentKind::kTextures: return pointer(messages.texture_unit());
    case ArgumentKind::kStatus: return pointer(messages.status());
    case ArgumentKind::kPrintBuffer: return pointer(messages.print_buffer());
    case ArgumentKind::kAssertion: return pointer(messages.assertion());
  }
  __builtin_unreachable();
}

}  // namespace cubinkit::opencl
