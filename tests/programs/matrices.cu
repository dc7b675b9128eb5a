// Tiled multiplication, transposition and a stencil, on sizes that the tiles do not divide.
#include "check.h"

template <class T, int Tile>
__global__ void multiply(const T* a, const T* b, T* c, int n) {
  __shared__ T left[Tile][Tile], right[Tile][Tile + 1];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * Tile + y, column = blockIdx.x * Tile + x;
  T sum = 0;
  for (int k0 = 0; k0 < n; k0 += Tile) {
    left[y][x] = row < n && k0 + x < n ? a[row * n + k0 + x] : 0;
    right[x][y] = column < n && k0 + y < n ? b[(k0 + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < Tile; k++) sum += left[y][k] * right[x][k];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

template <class T>
__global__ void smooth_transposed(const T* in, T* out, unsigned n) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  unsigned i = y * n + x;
  out[x * n + y] = (x ? in[i - 1] : 0) + (x + 1 < n ? in[i + 1] : 0) + (y ? in[i - n] : 0);
}

template <class T, int Tile>
void check(int n) {
  auto a = tabulate(n * n, [](int i) { return T(mix(i) % 9); });
  auto b = tabulate(n * n, [](int i) { return T(mix(~i) % 7); });
  Buffer<T> left(a), right(b), out(n * n);
  dim3 grid((n + Tile - 1) / Tile, (n + Tile - 1) / Tile), block(Tile, Tile);
  multiply<T, Tile><<<grid, block>>>(left, right, out, n);
  require_same("product", out.get(), tabulate(n * n, [&](int i) {
                 T sum = 0;
                 for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
                 return sum;
               }));
  smooth_transposed<T><<<grid, block>>>(left, out, n);
  require_same("stencil", out.get(), tabulate(n * n, [&](int o) {
                 int x = o / n, y = o % n, i = y * n + x;
                 return T((x ? a[i - 1] : 0) + (x + 1 < n ? a[i + 1] : 0) + (y ? a[i - n] : 0));
               }));
}

int main() {
  check<float, 16>(70), check<double, 8>(37), check<int, 32>(65), check<short, 5>(23),
      check<uint8_t, 16>(33);
  return ok();
}
