#include "arguments.h"

#include <algorithm>

namespace cubinkit::opencl {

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
    case ArgumentKind::kShared: return {nullptr, size + round_up(dynamic_size_, place)};
    case ArgumentKind::kTicket: return pointer(ticket());
    case ArgumentKind::kStatus: return pointer(messages.status());
    case ArgumentKind::kPrintBuffer: return pointer(messages.print_buffer());
    case ArgumentKind::kAssertion: return pointer(messages.assertion());
  }
  __builtin_unreachable();
}

}  // namespace cubinkit::opencl
