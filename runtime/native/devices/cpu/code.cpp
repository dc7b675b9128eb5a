#include "code.h"

#include <sys/mman.h>

#include "../../journal.h"
#include "../../record.h"
#include "checks/checker.h"
#include "imports.h"

namespace cubinkit {
namespace {

// An instruction that spills a register takes at least a tenth of the register's size.
constexpr size_t kStackPerByte = 10, kStackForBuffers = 256 * 1024;

void* imported(const std::string& name) {
  if (void* function = find_import(name)) return function;
  if (void* function = find_check_import(name)) return function;
  throw Failure{CUDA_ERROR_NO_BINARY_FOR_GPU, "a kernel needs " + name + ", which this host lacks",
                true};
}

}  // namespace

void MappedCode::Unmap::operator()(char* start) const { munmap(start, size); }

MappedCode::MappedCode(const std::string& name, const Translation& translation,
                       std::vector<uint64_t> symbols)
    : facts(decode<CpuCode>(translation.code)),
      symbols(std::move(symbols)),
      from_ptx(translation.from_ptx),
      mapping_(nullptr, {facts.image.size()}) {
  std::string image = std::move(facts.image);
  void* pages =
      mmap(nullptr, image.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  char* start = static_cast<char*>(memcpy(pages, image.data(), image.size()));
  mapping_.reset(start);
  native = {reinterpret_cast<Entry>(start + facts.entry), {start, image.size()}};
  void** slot = static_cast<void**>(pages);
  for (const std::string& each : facts.imports) *slot++ = imported(each);
  if (mprotect(pages, image.size(), PROT_READ | PROT_EXEC))
    throw Failure{CUDA_ERROR_UNKNOWN, "this process may not execute generated code", true};
  __builtin___clear_cache(start, start + image.size());
  add_to_perf_map(start, image.size(), demangled(name));
}

bool MappedCode::can_replace(const DeviceCode& given) const {
  auto& other = static_cast<const MappedCode&>(given);
  auto agreed = [](const MappedCode& it) {
    return std::tie(it.facts.mode, it.facts.width, it.facts.local_size, it.facts.frame_size,
                    it.symbols);
  };
  return agreed(*this) == agreed(other) && facts.guard_sites <= other.facts.guard_sites;
}

size_t MappedCode::stack_bound() const { return kStackForBuffers + kStackPerByte * size(); }

}  // namespace cubinkit
