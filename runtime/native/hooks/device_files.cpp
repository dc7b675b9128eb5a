// libcubinkit-preload.so, for LD_PRELOAD: makes /dev/nvidiactl, /dev/nvidia-uvm and /dev/nvidiaN
// seem to exist, since programs look for them to learn whether there is a GPU. They can be listed
// and examined, as /dev/null can, but not opened. Real ones are left as they are.
//
// Every process of the program gets this, so it needs only the C library.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace cubinkit {
namespace {

constexpr int kMaxDevices = 16;  // as in machine.h
using Name = decltype(dirent::d_name);

// False past the last one.
bool node_name(int number, Name& name) {
  const char* devices = getenv("CUBINKIT_DEVICES");
  if (number < 2) strcpy(name, number ? "nvidia-uvm" : "nvidiactl");
  else snprintf(name, sizeof name, "nvidia%d", number - 2);
  return number - 2 < std::clamp(devices ? atoi(devices) : 1, 1, kMaxDevices);
}

// On 64-bit Linux the kernel's structure is the C library's.
int examine(int folder, const char* path, struct stat* status, int flags) {
  return syscall(SYS_newfstatat, folder, path, status, flags);
}

bool is_dev(int folder, const char* path) {
  struct stat it, dev;
  return !examine(folder, path, &it, AT_EMPTY_PATH) && !examine(AT_FDCWD, "/dev", &dev, 0) &&
         it.st_dev == dev.st_dev && it.st_ino == dev.st_ino;
}

// Most missing files have other names, and never get as far as this function's large frame.
[[gnu::noinline]] bool is_node(int folder, const char* path, const char* last) {
  char parent[PATH_MAX];
  snprintf(parent, sizeof parent, "%.*s", int(last - path), path);
  Name name;
  for (int number = 0; node_name(number, name); number++)
    if (!strcmp(name, last)) return is_dev(folder, parent);
  return false;
}

template <class F>
auto or_null_device(int folder, const char* path, F call) {
  auto result = call(path);
  if (result >= 0 || errno != ENOENT || !path) return result;
  const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
  if (!strncmp(last, "nvidia", 6) && is_node(folder, path, last)) return call("/dev/null");
  return errno = ENOENT, result;
}

// Our entries follow the real ones.
dirent* next_entry(DIR* listing, dirent* real) {
  static thread_local struct {
    DIR* listing;
    int count;
    dirent entry;
  } added;
  if (real && added.listing == listing) added.listing = nullptr;
  if (real) return real;
  int error = errno;
  struct stat status;
  if (is_dev(dirfd(listing), "")) {
    if (added.listing != listing) added.listing = listing, added.count = 0;
    while (!real && node_name(added.count, added.entry.d_name)) {
      added.count++;
      if (examine(dirfd(listing), added.entry.d_name, &status, 0)) real = &added.entry;
    }
    added.entry.d_ino = 1, added.entry.d_reclen = sizeof(dirent), added.entry.d_type = DT_CHR;
  }
  return errno = error, real;
}

}  // namespace

// Defines `name` in place of the next library's, which is found before the program starts: later,
// looking it up would take the loader's lock. Only a constructor can call earlier.
#define REPLACE(Result, name, ...)                                          \
  EXPORT Result our_##name(__VA_ARGS__) asm(#name);                         \
  static void* const found_##name = dlsym(RTLD_NEXT, #name);                \
  static auto next_##name() {                                               \
    void* function = found_##name ? found_##name : dlsym(RTLD_NEXT, #name); \
    return reinterpret_cast<decltype(&our_##name)>(function);               \
  }                                                                         \
  Result our_##name(__VA_ARGS__)

#define BY_PATH(Result, name, folder, arguments, ...)                                 \
  REPLACE(Result, name, __VA_ARGS__) {                                                \
    if (!next_##name()) return errno = ENOSYS, -1;                                    \
    return or_null_device(folder, path,                                               \
                          [&](const char* path) { return next_##name() arguments; }); \
  }

// Programs built for glibc before 2.33 call these, which later ones no longer let us look up.
#define OLD_STAT(name, folder, flags, ...)                                          \
  EXPORT int our_##name(int, __VA_ARGS__) asm(#name);                               \
  int our_##name(int, __VA_ARGS__) {                                                \
    auto call = [&](const char* it) { return examine(folder, it, status, flags); }; \
    return or_null_device(folder, path, call);                                      \
  }

// Each of these has a twin whose name ends in 64.
#define STATS(end)                                                                               \
  BY_PATH(int, stat##end, AT_FDCWD, (path, status), const char* path, void* status)              \
  BY_PATH(int, lstat##end, AT_FDCWD, (path, status), const char* path, void* status)             \
  BY_PATH(int, fstatat##end, at, (at, path, status, flags), int at, const char* path,            \
          void* status, int flags)                                                               \
  OLD_STAT(__xstat##end, AT_FDCWD, 0, const char* path, struct stat* status)                     \
  OLD_STAT(__lxstat##end, AT_FDCWD, AT_SYMLINK_NOFOLLOW, const char* path, struct stat* status)  \
  OLD_STAT(__fxstatat##end, at, flags, int at, const char* path, struct stat* status, int flags) \
  REPLACE(dirent*, readdir##end, DIR* listing) {                                                 \
    return next_entry(listing, next_readdir##end()(listing));                                    \
  }

STATS()
STATS(64)
BY_PATH(int, statx, at, (at, path, flags, mask, status), int at, const char* path, int flags,
        unsigned mask, void* status)
BY_PATH(int, access, AT_FDCWD, (path, mode), const char* path, int mode)
BY_PATH(int, euidaccess, AT_FDCWD, (path, mode), const char* path, int mode)
BY_PATH(int, faccessat, at, (at, path, mode, flags), int at, const char* path, int mode, int flags)
// `ls -l` asks for these.
BY_PATH(ssize_t, getxattr, AT_FDCWD, (path, key, value, size), const char* path, const char* key,
        void* value, size_t size)
BY_PATH(ssize_t, lgetxattr, AT_FDCWD, (path, key, value, size), const char* path, const char* key,
        void* value, size_t size)
BY_PATH(ssize_t, listxattr, AT_FDCWD, (path, list, size), const char* path, char* list, size_t size)
BY_PATH(ssize_t, llistxattr, AT_FDCWD, (path, list, size), const char* path, char* list,
        size_t size)

// AddressSanitizer refuses to start after a preloaded library, in case that one replaces `malloc`.
EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // namespace cubinkit
