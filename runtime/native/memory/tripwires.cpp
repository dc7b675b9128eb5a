#include "tripwires.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "../device.h"
#include "../threads.h"

namespace cubinkit {
namespace {

// Each costs two system calls for every kernel.
constexpr size_t kMaxRanges = 64;

Tripwires* instance;

void protect(Range pages, int access) {
  mprotect(reinterpret_cast<void*>(pages.start), pages.size, access);
}

const void* library_of(const void* address) {
  Dl_info found;
  return dladdr(address, &found) ? found.dli_fbase : nullptr;
}

// The innermost code on the stack that is neither ours nor the C library's, as addr2line takes it.
std::string caller_text() {
  const void *ours = library_of(&instance), *libc = library_of(dlsym(RTLD_NEXT, "mprotect"));
  void* frames[24];
  for (void* frame : std::span(frames, backtrace(frames, std::size(frames)))) {
    Dl_info found;
    if (!dladdr(frame, &found)) break;
    if (found.dli_fbase != ours && found.dli_fbase != libc)
      return std::string("the code at ") + found.dli_fname + "+" +
             hex(uintptr_t(frame) - uintptr_t(found.dli_fbase));
  }
  return "the program";
}

}  // namespace

Tripwires::Tripwires(Client& client) : client_(client) { instance = this; }

void Tripwires::add(Range pages) {
  std::erase_if(ranges_, [&](Range each) { return contains(pages, each.start, each.size); });
  if (ranges_.size() == kMaxRanges) ranges_.pop_front();
  ranges_.push_back(pages);
}

void Tripwires::remove(Range range) {
  remove_if([&](Range each) { return contains(range, each.start) || contains(each, range.start); });
}

// The pages of one that stays may be opened too, until the next kernel has run.
void Tripwires::remove_if(const std::function<bool(Range)>& is_doomed) {
  std::erase_if(ranges_, [&](Range each) {
    if (!is_doomed(each)) return false;
    if (!suspensions_) protect(each, PROT_READ | PROT_WRITE), changes_++;
    return true;
  });
}

void Tripwires::suspend() {
  if (suspensions_++) return;
  for (Range each : ranges_) protect(each, PROT_READ | PROT_WRITE), changes_++;
}

void Tripwires::resume() {
  if (!--suspensions_ && !ranges_.empty()) protect_all();
}

// The handler stays, since a fault may be on its way. The program may have replaced it, though.
void Tripwires::protect_all() {
  struct sigaction ours = {}, found;
  ours.sa_sigaction = on_fault, ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART;
  sigaction(SIGSEGV, &ours, &found);
  if (found.sa_sigaction != on_fault) host_handler_ = found;
  for (Range each : ranges_) protect(each, PROT_NONE);
}

// Another thread may have opened the page since the fault. So a fault is the program's own only if
// it comes again with nothing opened meanwhile.
bool Tripwires::explains(uint64_t address) {
  static thread_local std::pair<uint64_t, uint64_t> last;
  std::string caller = caller_text();
  std::lock_guard hold(lock);
  if (std::ranges::none_of(ranges_, [&](Range each) { return contains(each, address); }))
    return std::exchange(last, {address, changes_}) != std::pair(address, changes_);
  client_.on_use(address, caller);
  remove({address, 1});
  return true;
}

void Tripwires::on_fault(int signal, siginfo_t* info, void* context) {
  int error = errno;
  bool is_ours = info->si_code == SEGV_ACCERR && instance->explains(uintptr_t(info->si_addr));
  errno = error;
  if (!is_ours) pass_on(instance->host_handler_, signal, info, context);
}

}  // namespace cubinkit
