// libcubinkit-audit.so, for LD_AUDIT: whoever loads CUPTI gets ours. NVIDIA's works only with
// NVIDIA's driver, and frameworks load it by path or RPATH, which the library path cannot override.
// See rtld-audit(7).
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

#pragma GCC visibility push(default)

// Searching is the same in every version of the interface.
extern "C" unsigned la_version(unsigned) { return 1; }

// The loader holds its lock, and copies the name.
extern "C" char* la_objsearch(const char* name, uintptr_t*, unsigned step) {
  constexpr char kStem[] = "libcupti.so.";
  static char ours[PATH_MAX];
  const char *slash = strrchr(name, '/'), *file = slash ? slash + 1 : name;
  Dl_info own;
  if (step == LA_SER_ORIG && !strncmp(file, kStem, strlen(kStem)) && dladdr(ours, &own)) {
    int folder = strrchr(own.dli_fname, '/') - own.dli_fname;
    snprintf(ours, sizeof ours, "%.*s/%s", folder, own.dli_fname, file);
    if (!access(ours, R_OK)) return ours;
  }
  return const_cast<char*>(name);
}
