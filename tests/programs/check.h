// Shared by the test programs. Each computes its expected values on the host and prints "ok".
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define REQUIRE(condition, ...)                                       \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s: ", __FILE__, __LINE__, #condition); \
      fprintf(stderr, __VA_ARGS__);                                   \
      fprintf(stderr, "\n");                                          \
      exit(1);                                                        \
    }                                                                 \
  } while (0)

#define CUDA(call)                                                              \
  do {                                                                          \
    cudaError_t status = (call);                                                \
    REQUIRE(status == cudaSuccess, #call " gave %s", cudaGetErrorName(status)); \
  } while (0)

#define BOTH __host__ __device__

template <class T>
struct Buffer {
  T* pointer;
  size_t size;
  explicit Buffer(const std::vector<T>& host) : size(host.size()) {
    CUDA(cudaMalloc(&pointer, size * sizeof(T)));
    CUDA(cudaMemcpy(pointer, host.data(), size * sizeof(T), cudaMemcpyHostToDevice));
  }
  explicit Buffer(size_t count) : Buffer(std::vector<T>(count)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(pointer); }
  operator T*() const { return pointer; }
  std::vector<T> get() const {
    CUDA(cudaGetLastError());
    std::vector<T> host(size);
    CUDA(cudaMemcpy(host.data(), pointer, size * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }
};

BOTH inline uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x45d9f3bu + 0x9e3779b9u;
  x = (x ^ x >> 15) * 0x2c1b3c6du;
  return x ^ x >> 16;
}

inline float unit(uint32_t seed) { return (mix(seed) >> 8) / 16777216.0f; }

template <class F>
auto tabulate(size_t count, F value) {
  std::vector<decltype(value(0))> table(count);
  for (size_t i = 0; i < count; i++) table[i] = value(i);
  return table;
}

// Arbitrary bit patterns, a quarter of them edge values.
template <class T>
std::vector<T> patterns(size_t count, uint32_t seed) {
  return tabulate(count, [=](size_t i) {
    uint64_t bits = uint64_t(mix(seed + 3 * i)) << 32 | mix(seed + 3 * i + 1),
             pick = mix(~i ^ seed);
    uint64_t sign = 1ull << (8 * sizeof(T) - 1);
    uint64_t edges[] = {0, 1, 2, ~0ull, sign, sign - 1, sign + 1, bits >> (pick >> 8 & 63)};
    if (pick % 4 == 0) bits = edges[pick >> 2 & 7];
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
  });
}

// Bit for bit, except that any NaN equals any other.
template <class T>
void require_same(const char* what, const std::vector<T>& got, const std::vector<T>& want) {
  REQUIRE(got.size() == want.size(), "%s", what);
  for (size_t i = 0; i < got.size(); i++)
    REQUIRE(!memcmp(&got[i], &want[i], sizeof(T)) || (got[i] != got[i] && want[i] != want[i]),
            "%s[%zu] is %.20Lg, expected %.20Lg", what, i, (long double)got[i],
            (long double)want[i]);
}

// Runs `f(inputs[i]...)` in a thread for each i.
template <class F, class R, class... T>
__global__ void map_kernel(F f, int n, R* out, const T*... in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = f(in[i]...);
}

template <class R, class F, class... T>
std::vector<R> on_device(F f, size_t n, const Buffer<T>&... in) {
  Buffer<R> out(n);
  map_kernel<<<(n + 127) / 128, 128>>>(f, n, out.pointer, (const T*)in.pointer...);
  return out.get();
}

// Compares a device expression in `a`, `b` and `c` with a host one, over vectors as, bs and cs.
#define COMPARE(R, T, device, host)                                                          \
  require_same(#device,                                                                      \
               on_device<R>([] __device__(T a, T b, T c) -> R { return device; }, as.size(), \
                            Buffer<T>(as), Buffer<T>(bs), Buffer<T>(cs)),                    \
               tabulate(as.size(), [&](size_t i) -> R {                                      \
                 [[maybe_unused]] volatile T a = as[i], b = bs[i], c = cs[i];                \
                 return host;                                                                \
               }))
#define AGREE(R, T, expression) COMPARE(R, T, expression, expression)

inline int ok() {
  CUDA(cudaDeviceSynchronize());
  puts("ok");
  return 0;
}
