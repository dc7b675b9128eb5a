#include "messages.h"

#include <algorithm>
#include <cstring>

#include "../../process.h"
#include "../cpu/printing.h"

namespace cubinkit::opencl {
namespace {

// Only the pages that are written take memory.
constexpr uint32_t kPrintCapacity = 256 << 20;

constexpr struct {
  std::string_view name;
  Result code;
  const char* text;
} kFaults[] = {
    {"trap", CUDA_ERROR_LAUNCH_FAILED, "trap"},
    {"bad_branch", CUDA_ERROR_INVALID_PC, "a jump to an unknown place"},
    {"stack_overflow", CUDA_ERROR_HARDWARE_STACK_ERROR, "stack overflow"},
    {"deadlock", CUDA_ERROR_LAUNCH_FAILED, "deadlock: its threads wait for each other"},
    {"assert", CUDA_ERROR_ASSERT, "a failed assertion"},
};

// A kernel can overwrite anything, so nothing is read beyond the record's end.
struct Record : PrintArguments {
  explicit Record(std::string_view bytes) : rest(bytes) {}
  void read(char* bytes, size_t size) override {
    memset(bytes, 0, size);
    rest.remove_prefix(rest.copy(bytes, size));
  }
  std::string text() override {
    std::string found(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(found.size() + 1, rest.size()));
    return found;
  }
  std::string_view rest;
};

std::string or_unknown(const char* text) { return text ? text : "?"; }

}  // namespace

void* Messages::print_buffer() {
  prints_.reset(static_cast<PrintBuffer*>(calloc(1, sizeof(PrintBuffer) + kPrintCapacity)));
  if (!prints_) throw Declined{"there is no memory for what it may print"};
  prints_->capacity = kPrintCapacity;
  return prints_.get();
}

void Messages::print() {
  std::string_view rest(reinterpret_cast<char*>(prints_.get() + 1),
                        std::min(prints_->used, kPrintCapacity));
  while (uint32_t size = Record(rest).take<uint32_t>()) {
    Record record(rest.substr(0, size));
    rest.remove_prefix(record.rest.size());
    record.take<uint32_t>();
    print_formatted(record.text(), record);
  }
  if (!prints_->lost) return;
  report("the device had no room for " + std::to_string(prints_->lost) + " calls of printf");
  fail_at_exit();
}

std::optional<Failure> Messages::deliver(const std::vector<std::string>& faults,
                                         KernelServices& services) {
  if (prints_ && prints_->used) services.note_print();
  if (prints_) print();
  if (texture_unit_.fault) {
    auto [code, text, handle] = fault_of(texture_unit_);
    return Failure{code, handle ? text + (" " + hex(*handle)) : text};
  }
  if (!status_) return {};
  if (assertion_.claimed)
    report_assertion(or_unknown(assertion_.condition), or_unknown(assertion_.file), assertion_.line,
                     or_unknown(assertion_.function));
  std::string name = status_ <= faults.size() ? faults[status_ - 1] : "an unknown fault";
  for (auto& each : kFaults)
    if (each.name == name) return Failure{each.code, each.text};
  return Failure{CUDA_ERROR_LAUNCH_FAILED, name};
}

}  // namespace cubinkit::opencl
