// wmma in each of its shapes, types and layouts. The elements are small, so the sums are exact.
#include <cuda_bf16.h>
#include <mma.h>

#include "check.h"

using namespace nvcuda::wmma;

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
using Tf32 = precision::tf32;
#else
struct Tf32;
#endif

template <class Order>
BOTH int place(int row, int column, int stride) {
  return std::is_same_v<Order, row_major> ? row * stride + column : column * stride + row;
}

constexpr int kStride = 48, kSize = 32 * kStride;

// `T` is what memory holds, and `Element` what the fragments do. `First` is the first GPU.
template <int First, int M, int N, int K, class Element, class T, class Sum, class A, class B>
__global__ void product(const T* a, const T* b, const Sum* c, Sum* d, layout_t order) {
#ifdef __CUDA_ARCH__
  if constexpr (__CUDA_ARCH__ >= 10 * First) {
    fragment<matrix_a, M, N, K, Element, A> left;
    fragment<matrix_b, M, N, K, Element, B> right;
    fragment<accumulator, M, N, K, Sum> sum;
    load_matrix_sync(left, a, kStride);
    load_matrix_sync(right, b, kStride);
    load_matrix_sync(sum, c, kStride, order);
    mma_sync(sum, left, right, sum);
    for (auto& each : sum.x) each = each + each;
    store_matrix_sync(d, sum, kStride, order == mem_row_major ? mem_col_major : mem_row_major);
  }
#endif
}

template <int First, int M, int N, int K, class Element, class T, class Sum, class A, class B>
void check_orders(layout_t order) {
  cudaFuncAttributes built;
  CUDA(cudaFuncGetAttributes(&built, product<First, M, N, K, Element, T, Sum, A, B>));
  if (built.ptxVersion < First) return;
  auto small = [](int seed, int i) { return float(mix(seed + 4 * i) % 7) - 3 * !std::is_unsigned_v<T>; };
  Buffer<T> a(tabulate(kSize, [&](int i) { return T(small(0, i)); }));
  Buffer<T> b(tabulate(kSize, [&](int i) { return T(small(1, i)); }));
  Buffer<Sum> c(tabulate(kSize, [&](int i) { return Sum(small(2, i)); })), d(kSize);
  product<First, M, N, K, Element, T, Sum, A, B><<<1, 32>>>(a, b, c, d, order);
  auto got = d.get();
  for (int row = 0; row < M; row++)
    for (int column = 0; column < N; column++) {
      int places[] = {place<row_major>(row, column, kStride), place<col_major>(row, column, kStride)};
      float sum = small(2, places[order != mem_row_major]), found = got[places[order == mem_row_major]];
      for (int k = 0; k < K; k++)
        sum += small(0, place<A>(row, k, kStride)) * small(1, place<B>(k, column, kStride));
      REQUIRE(found == 2 * sum, "%s: %g at %d, %d", __PRETTY_FUNCTION__, found, row, column);
    }
}

template <int First, int M, int N, int K, class Element, class T, class Sum>
void check_shape() {
  check_orders<First, M, N, K, Element, T, Sum, row_major, col_major>(mem_row_major);
  check_orders<First, M, N, K, Element, T, Sum, col_major, row_major>(mem_col_major);
}

template <int First, class T, class Sum>
void check_type() {
  check_shape<First, 16, 16, 16, T, T, Sum>();
  check_shape<First, 32, 8, 16, T, T, Sum>();
  check_shape<First, 8, 32, 16, T, T, Sum>();
}

int main() {
  check_type<70, half, float>();
  check_type<70, half, half>();
  check_type<75, signed char, int>();
  check_shape<75, 16, 16, 16, unsigned char, unsigned char, int>();
  check_type<80, __nv_bfloat16, float>();
  check_shape<80, 16, 16, 8, Tf32, float, float>();
  check_shape<80, 8, 8, 4, double, double, double>();
  return ok();
}
