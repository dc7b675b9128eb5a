#include "shared.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "../base.h"

namespace cubinkit {
namespace {

// They keep the file's size fixed, and tell it from any other file.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

[[noreturn]] void fail(Result code, const char* action) {
  throw Failure{code, std::string("cannot ") + action + " shared memory: " + strerror(errno)};
}

}  // namespace

void SharedFile::take(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) ||
      (fcntl(descriptor, F_GET_SEALS) & (kSeals | F_SEAL_WRITE)) != kSeals) {
    close(descriptor);
    throw Failure{CUDA_ERROR_INVALID_HANDLE};
  }
  descriptor_ = Descriptor(descriptor);
  if (descriptor_.get() < 0) fail(CUDA_ERROR_OPERATING_SYSTEM, "keep");
  size_ = status.st_size;
}

SharedFile::SharedFile(size_t size) {
  int descriptor = memfd_create("cubinkit", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) fail(CUDA_ERROR_OPERATING_SYSTEM, "create");
  if (ftruncate(descriptor, size) || fcntl(descriptor, F_ADD_SEALS, kSeals))
    close(descriptor), fail(CUDA_ERROR_OUT_OF_MEMORY, "create");
  take(descriptor);
}

SharedFile::SharedFile(const Ticket& ticket) {
  std::string path =
      "/proc/" + std::to_string(ticket.process) + "/fd/" + std::to_string(ticket.descriptor);
  struct stat status;
  require(!stat(path.c_str(), &status) && S_ISREG(status.st_mode) && status.st_ino == ticket.inode,
          CUDA_ERROR_INVALID_HANDLE);
  int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) fail(CUDA_ERROR_INVALID_HANDLE, "open");
  take(descriptor);
}

SharedFile::SharedFile(Borrowed other) {
  int descriptor = fcntl(other.descriptor, F_DUPFD_CLOEXEC, 0);
  require(descriptor >= 0);
  take(descriptor);
}

Ticket SharedFile::ticket() const {
  int number = descriptor_.get();
  if (number < 0)
    throw Failure{CUDA_ERROR_OPERATING_SYSTEM, "the program has closed shared memory's descriptor"};
  return {getpid(), number, descriptor_.inode()};
}

int SharedFile::duplicate() const {
  int descriptor = dup(ticket().descriptor);
  if (descriptor < 0) fail(CUDA_ERROR_OPERATING_SYSTEM, "export");
  return descriptor;
}

char* SharedFile::map_at(char* start) const {
  void* mapping = mmap(start, size_, PROT_READ | PROT_WRITE, MAP_SHARED | (start ? MAP_FIXED : 0),
                       ticket().descriptor, 0);
  if (mapping == MAP_FAILED) fail(CUDA_ERROR_MAP_FAILED, "map");
  return static_cast<char*>(mapping);
}

SharedPages::~SharedPages() { munmap(start, size); }

}  // namespace cubinkit
