// Device printf formats as the host's does.
#include <unistd.h>

#include "check.h"

#define LINE                                                                                  \
  "%d|%5u|%-4x|%lld|%c|%s|%.3f|%e|%*d|%%\n", -t, t, 255, 1ll << 40, 'a' + t, "text", t / 3.0, \
      1e10f, 4, t

__global__ void speak(int chosen) {
  int t = threadIdx.x;
  if (t == chosen) printf(LINE);
}

int main() {
  FILE* capture = tmpfile();
  int terminal = dup(1), t = 5;
  dup2(fileno(capture), 1);
  speak<<<1, 40>>>(t);
  CUDA(cudaDeviceSynchronize());
  fflush(stdout);
  dup2(terminal, 1);
  char got[200] = "", want[200];
  rewind(capture);
  snprintf(want, sizeof want, LINE);
  REQUIRE(fread(got, 1, sizeof got - 1, capture) && !strcmp(got, want), "%s is not %s", got, want);
  return ok();
}
