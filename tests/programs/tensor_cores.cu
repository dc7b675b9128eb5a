// A GEMM with wmma. The elements are small whole numbers, so the host's sums are exact.
#include <mma.h>

#include "check.h"

using namespace nvcuda;
constexpr int M = 48, N = 32, K = 64;

template <class T, class Sum, class Order>
__global__ void gemm(const T* a, const T* b, Sum* c) {
  __shared__ alignas(32) T tile[16 * K];
  int row = 16 * blockIdx.x, column = 16 * (threadIdx.x / 32);
  for (int i = threadIdx.x; i < 16 * K; i += blockDim.x) tile[i] = a[row * K + i];
  __syncthreads();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, T, Order> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sum;
  constexpr bool by_rows = std::is_same_v<Order, wmma::row_major>;
  wmma::load_matrix_sync(sum, c + row * N + column, N, wmma::mem_row_major);
  for (int k = 0; k < K; k += 16) {
    wmma::load_matrix_sync(left, tile + k, K);
    wmma::load_matrix_sync(right, b + (by_rows ? k * N + column : column * K + k), by_rows ? N : K);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(c + row * N + column, sum, N, wmma::mem_row_major);
}

template <class T, class Sum, class Order>
void check(const char* what) {
  auto small = [](int seed) { return int(mix(seed) % 7) - 3; };
  Buffer<T> a(tabulate(M * K, [&](int i) { return T(float(small(i))); }));
  Buffer<T> b(tabulate(K * N, [&](int i) { return T(float(small(~i))); }));
  Buffer<Sum> c(tabulate(M * N, [](int i) { return Sum(float(i % 5)); }));
  gemm<T, Sum, Order><<<M / 16, 2 * N>>>(a, b, c);
  auto got = c.get();
  for (int i = 0; i < M * N; i++) {
    int want = i % 5;
    for (int k = 0; k < K; k++) {
      int place = std::is_same_v<Order, wmma::row_major> ? k * N + i % N : i % N * K + k;
      want += small(i / N * K + k) * small(~place);
    }
    REQUIRE(float(got[i]) == want, "%s[%d] is %g, expected %d", what, i, float(got[i]), want);
  }
}

int main() {
  check<half, float, wmma::row_major>("single");
  check<half, half, wmma::col_major>("half");
  check<signed char, int, wmma::col_major>("bytes");
  return ok();
}
