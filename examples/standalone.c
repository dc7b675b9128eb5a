/* Launches saxpy.cubin's kernel on a machine with no Python. docs/targets.md has the commands. */
#include <stdio.h>

#include "cubinkit.h"

int main(void) {
  static _Alignas(16) float x[1000] = {1, 2, 3}, y[1000] = {10, 20, 30};
  int n = 1000;
  float a = 2, *xs = x, *ys = y;
  const cubinkit_kernel* saxpy = cubinkit_find("_Z5saxpyifPKfPf");
  cubinkit_config config = {.grid = {4, 1, 1}, .block = {256, 1, 1}};
  if (!saxpy || cubinkit_launch(saxpy, &config, (void*[]){&n, &a, &xs, &ys})) {
    fprintf(stderr, "%s\n", cubinkit_error());
    return 1;
  }
  printf("%g %g %g\n", y[0], y[1], y[2]);
}
