#include "code.h"

#include <sys/mman.h>

#include "../../journal.h"
#include "../../record.h"
#include "checks/checker.h"
#include "imports.h"

namespace cubinkit {
namespace {

// The code that fills a buffer, or spills a register, takes at least a 32nd of its size.
constexpr size_t kStackPerByte = 32, kStackForBuffers = 256 * 1024;

void* imported(const std::string& name) {
  if (void* function = find_import(name)) return function;
  if (void* function = find_check_import(name)) return function;
  throw Failure{CUDA_ERROR_NO_BINARY_FOR_GPU, "a kernel needs " + name + ", which this host lacks",
                true};
}

}  // namespace

void CpuKernel::interpret(const Bytecode& bytecode) {
  functions.emplace(program.emplace(bytecode, symbols), [this](uint32_t address) -> auto& {
    return *static_cast<const CpuKernel&>(find_function(address)).program;
  });
  native.entry = interpreter::sweep;
}

void MappedCode::Unmap::operator()(char* start) const { munmap(start, size); }

MappedCode::MappedCode(const std::string& name, const Translation& translation,
                       std::vector<uint64_t> symbols)
    : CpuKernel(translation, std::move(symbols)), mapping_(nullptr, {0}) {
  facts = decode<CpuCode>(translation.code);
  std::string image = std::move(facts.image);
  void* pages =
      mmap(nullptr, image.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  char* start = static_cast<char*>(memcpy(pages, image.data(), image.size()));
  mapping_ = {start, {image.size()}};
  stack_bound = kStackForBuffers + kStackPerByte * image.size();
  native = {reinterpret_cast<Entry>(start + facts.entry), {start, image.size()}};
  if (translation.far_image) calling_kernel = native.entry, interpret({});
  void** slot = static_cast<void**>(pages);
  for (const std::string& each : facts.imports) *slot++ = imported(each);
  if (mprotect(pages, image.size(), PROT_READ | PROT_EXEC))
    throw Failure{CUDA_ERROR_UNKNOWN, "this process may not execute generated code", true};
  __builtin___clear_cache(start, start + image.size());
  add_to_perf_map(start, image.size(), demangled(name));
}

InterpretedCode::InterpretedCode(const Translation& translation, std::vector<uint64_t> symbols)
    : CpuKernel(translation, std::move(symbols)) {
  auto bytecode = decode<Bytecode>(translation.code);
  facts.mode = Mode::kScheduled, facts.width = kWarpSize;
  interpret(bytecode);
  // What a far call will reach is not known yet.
  bool is_far = translation.far_image.has_value();
  // An odd number of rows keeps the warps' frames from falling on the same lines of a cache.
  facts.frame_size = ((is_far ? kFarCells : bytecode.cells) | 1) * sizeof(interpreter::Words);
  facts.local_size = bytecode.local_size;
  facts.recursive = bytecode.recursive, facts.placed = bytecode.placed || is_far;
  stack_bound = kStackForBuffers;
}

}  // namespace cubinkit
