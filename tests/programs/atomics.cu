// Contended atomics of each kind, in global and shared memory, from many blocks.
#include "check.h"

struct Totals {
  int add, low, high;
  unsigned ulow, all, any, parity, up, down, swapped, product;
  float real;
  double wide_real;
  unsigned long long wide, wide_high;
};

__device__ void update(Totals* t, unsigned i, unsigned* seen) {
  unsigned v = mix(i);
  seen[atomicAdd(&t->add, 1)] = 1;
  atomicMin(&t->low, int(v)), atomicMax(&t->high, int(v)), atomicMin(&t->ulow, v + 9);
  atomicAnd(&t->all, v | 0x5005), atomicOr(&t->any, v & 0xff0f), atomicXor(&t->parity, v);
  atomicInc(&t->up, 76), atomicDec(&t->down, 76), atomicExch(&t->swapped, 5);
  atomicAdd(&t->real, 0.25f), atomicAdd(&t->wide_real, 1.5), atomicAdd(&t->wide, 3ull * v);
  atomicMax(&t->wide_high, 77ull * v);
  for (unsigned old = t->product, was; (was = atomicCAS(&t->product, old, old * (v | 1))) != old;)
    old = was;
}

__global__ void in_global(Totals* t, unsigned* seen) {
  update(t, blockIdx.x * blockDim.x + threadIdx.x, seen);
}

__global__ void in_shared(Totals* t, unsigned* seen) {
  __shared__ Totals mine;
  if (threadIdx.x == 0) mine = *t;
  __syncthreads();
  update(&mine, threadIdx.x, seen);
  __syncthreads();
  if (threadIdx.x == 0) *t = mine;
}

void check(void (*kernel)(Totals*, unsigned*), unsigned blocks) {
  unsigned n = blocks * 200;
  Totals want = {0, 0, 0, ~0u, ~0u, 0, 0, 0, 0, 0, 1};
  Buffer<Totals> totals(std::vector<Totals>{want});
  Buffer<unsigned> seen(n);
  kernel<<<blocks, 200>>>(totals, seen);
  for (unsigned i = 0; i < n; i++) {
    unsigned v = mix(i);
    want = {want.add + 1,
            std::min(want.low, int(v)),
            std::max(want.high, int(v)),
            std::min(want.ulow, v + 9),
            want.all & (v | 0x5005),
            want.any | (v & 0xff0f),
            want.parity ^ v,
            (i + 1) % 77,
            76 - i % 77,
            5,
            want.product * (v | 1),
            want.real + 0.25f,
            want.wide_real + 1.5,
            want.wide + 3ull * v,
            std::max(want.wide_high, 77ull * v)};
  }
  Totals got = totals.get()[0];
  require_same("words", std::vector((int*)&got, (int*)(&got + 1)),
               std::vector((int*)&want, (int*)(&want + 1)));
  require_same("tickets", seen.get(), std::vector<unsigned>(n, 1));
}

int main() {
  check(in_global, 300);
  check(in_shared, 1);
  return ok();
}
