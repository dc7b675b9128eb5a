#include "code.h"

#include <sys/mman.h>

#include <tuple>

#include "../checks/checker.h"
#include "../engine/imports.h"

namespace cubinkit {
namespace {

using namespace std::chrono_literals;
// Optimising takes a few times as long as this.
constexpr auto kPatience = 50ms;
constexpr auto kPatiencePerByte = 2us;
// An instruction that spills a register takes at least a tenth of the register's size.
constexpr size_t kStackPerByte = 10, kStackForBuffers = 256 * 1024;

}  // namespace

Code::~Code() {
  if (native.entry) munmap(const_cast<char*>(native.text.data()), native.text.size());
}

void Code::load_text(RecordReader& in) {
  std::string_view image = in.bytes();
  size_t entry = in.number();
  void* mapping =
      mmap(nullptr, image.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  char* start = static_cast<char*>(memcpy(mapping, image.data(), image.size()));
  native = {reinterpret_cast<Entry>(start + entry), {start, image.size()}};
  void** slot = static_cast<void**>(mapping);
  in.each([&] {
    std::string name = in.text();
    void* function = find_import(name);
    if (!(*slot++ = function ? function : find_check_import(name)))
      throw Failure{CUDA_ERROR_NO_BINARY_FOR_GPU,
                    "a kernel needs " + name + ", which this host lacks", true};
  });
  if (mprotect(mapping, image.size(), PROT_READ | PROT_EXEC))
    throw Failure{CUDA_ERROR_UNKNOWN, "this process may not execute generated code", true};
  __builtin___clear_cache(start, start + image.size());
}

bool Code::can_replace(const Code& other) const {
  auto contract = [](const Code& it) {
    return std::tie(it.note, it.mode, it.width, it.local_size, it.frame_size, it.symbols,
                    it.assumptions);
  };
  return contract(*this) == contract(other) && guard_sites <= other.guard_sites;
}

size_t Code::stack_bound() const { return kStackForBuffers + kStackPerByte * native.text.size(); }

void Versions::improve_by(std::function<void()> when_hot) {
  quick_ = best_, when_hot_ = std::move(when_hot);
  patience_ = Clock::duration(kPatience + kPatiencePerByte * quick_->native.text.size()).count();
}

void Versions::charge(Clock::duration time) {
  if (patience_.load(std::memory_order_relaxed) <= 0) return;
  Clock::rep left = patience_.fetch_sub(time.count());
  if (left > 0 && left <= time.count()) when_hot_();
}

}  // namespace cubinkit
