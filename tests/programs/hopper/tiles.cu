// The copy engine: plain ranges, tiles of a tensor, and on sm_90 products by a warpgroup.
#include <cuda.h>
#include <cuda_fp16.h>

#include <cuda/ptx>

#include "check.h"

namespace ptx = cuda::ptx;
constexpr int kRows = 70, kColumns = 80;

BOTH int element(int row, int column) {
  return row < kRows && column < kColumns ? int(mix(row * 99 + column) % 7) - 3 : 0;
}

CUtensorMap map_of(half* data, uint32_t width, uint32_t height, CUtensorMapSwizzle swizzle) {
  decltype(cuTensorMapEncodeTiled)* encode;
  CUDA(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, 0));
  uint64_t extents[] = {kColumns, kRows}, stride = 2 * kColumns;
  uint32_t box[] = {width, height}, steps[] = {1, 1};
  CUtensorMap map;
  REQUIRE(!encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, data, extents, &stride, box, steps, {},
                  swizzle, {}, {}),
          "encode");
  return map;
}

// One thread runs `start`, and all wait for that many bytes.
template <class F>
__device__ void fetch(uint32_t bytes, F start) {
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) ptx::mbarrier_init(&barrier, 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier,
                                   bytes);
    start(&barrier);
  }
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
  }
}

__device__ void finish_stores() {
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

__global__ void add_range(const int* from, int* to, int* copy) {
  __shared__ alignas(16) int staged[64];
  fetch(256, [&](uint64_t* barrier) {
    ptx::cp_async_bulk(ptx::space_shared, ptx::space_global, staged, from, 256, barrier);
  });
  if (threadIdx.x) return;
  ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, to, staged, 256);
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, copy, staged, 256);
  finish_stores();
}

// Loads a tile that hangs over the edge, shows its bytes, and adds it to the tensor's corner.
__global__ void move_tile(const __grid_constant__ CUtensorMap map, half* seen, int size) {
  __shared__ alignas(1024) half tile[16 * 64];
  fetch(2 * size, [&](uint64_t* barrier) {
    ptx::cp_async_bulk_tensor(ptx::space_shared, ptx::space_global, tile, &map, {72, 60}, barrier);
  });
  for (int i = threadIdx.x; i < size; i += blockDim.x) seen[i] = tile[i];
  if (threadIdx.x) return;
  ptx::cp_reduce_async_bulk_tensor(ptx::space_global, ptx::space_shared, ptx::op_add, &map, {0, 0},
                                   tile);
  ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, &map, {0, 20}, tile);
  finish_stores();
}

// The first 64 rows times the next 8 or, `Transposed`, times the first 8 columns of some rows.
template <int Transposed>
__global__ void product(const __grid_constant__ CUtensorMap map, int width, uint64_t mode,
                        float* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(1024) half a[64 * 64], b[64 * 64];
  fetch(2 * 128 * width, [&](uint64_t* barrier) {
    ptx::cp_async_bulk_tensor(ptx::space_shared, ptx::space_global, a, &map, {0, 0}, barrier);
    ptx::cp_async_bulk_tensor(ptx::space_shared, ptx::space_global, b, &map, {0, 5}, barrier);
  });
  auto describe = [&](half* at) {
    return __cvta_generic_to_shared(at) % (1 << 18) / 16 | uint64_t(width) << 32 | mode << 62;
  };
  float d[4] = {9, 9, 9, 9};
  asm volatile("wgmma.fence.sync.aligned;");
  for (int k = 0; k < width; k += 16)
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %6, 0;"
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, p, 1, -1, 0, "
        "%7;}"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "l"(describe(a + k)), "l"(describe(b + (Transposed ? k * width : k))), "r"(k),
          "n"(Transposed));
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]));
  int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  for (int i = 0; i < 4; i++) out[(row + i / 2 * 8) * 8 + column + i % 2] = d[i];
#endif
}

// The first 64 rows, from registers, times 8 rows that are stored as two unswizzled 8x8 matrices.
__global__ void product_from_registers(float* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(128) half b[2][8][8];
  int t = threadIdx.x, row = t / 32 * 16 + t % 32 / 4, column = t % 4 * 2;
  b[t / 64][t / 8 % 8][t % 8] = element(5 + t / 8 % 8, t / 64 * 8 + t % 8);
  __syncthreads();
  uint32_t a[4];
  for (int i = 0; i < 4; i++) {
    int r = row + i % 2 * 8, c = column + i / 2 * 8;
    a[i] = __half_as_ushort(element(r, c)) | __half_as_ushort(element(r, c + 1)) << 16;
  }
  uint64_t descriptor = __cvta_generic_to_shared(b) % (1 << 18) / 16 | 8 << 16;
  float d[4] = {};
  asm volatile(
      "fence.proxy.async; wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, "
      "0, 1, 1, 0;"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor));
  for (int i = 0; i < 4; i++) out[(row + i / 2 * 8) * 8 + column + i % 2] = d[i];
#endif
}

// One block's copy lands in both blocks of a pair.
__global__ void __cluster_dims__(2) multicast(const int* from, int* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(16) int staged[32];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier,
                                   128);
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
  if (threadIdx.x == 0 && blockIdx.x == 1)
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, staged, from, 128, &barrier,
                       uint16_t(3));
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
  }
  out[32 * blockIdx.x + threadIdx.x] = staged[threadIdx.x];
#endif
}

// The same for a tile, through a map that the kernel has changed.
__global__ void __cluster_dims__(2) multicast_tile(CUtensorMap* map, const half* rows, half* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(128) half tile[32];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 64);
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
  __shared__ alignas(128) CUtensorMap draft;
  if (threadIdx.x == 0) {
    draft = map[2];
    ptx::tensormap_replace_global_address(ptx::space_shared, &draft, rows);
    ptx::tensormap_replace_global_stride(ptx::space_shared, &draft, ptx::n32_t<0>(), 4ull * kColumns);
    ptx::tensormap_replace_box_dim(ptx::space_shared, &draft, ptx::n32_t<1>(), 4);
  }
  __syncwarp();
  map += blockIdx.x;
  ptx::tensormap_cp_fenceproxy(ptx::sem_release, ptx::scope_gpu, map, &draft, ptx::n32_t<128>());
  if (threadIdx.x == 0 && blockIdx.x == 1) {
    ptx::tensormap_replace_global_dim(ptx::space_global, map, ptx::n32_t<1>(), 3);
    ptx::fence_proxy_tensormap_generic(ptx::sem_acquire, ptx::scope_gpu, map, ptx::n32_t<128>());
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, map, {0, 0}, &barrier,
                              uint16_t(3));
  }
  while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
  }
  out[32 * blockIdx.x + threadIdx.x] = tile[threadIdx.x];
#endif
}

// The first warp overwrites an operand as soon as it has waited for the product.
__global__ void reuse_operand(float* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ alignas(128) half ones[128];
  ones[threadIdx.x] = 1;
  asm volatile("fence.proxy.async;");
  __syncthreads();
  float d[4] = {};
  asm volatile(
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, "
      "0, 1, 1, 0;"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(0x3c003c00), "l"(uint64_t(__cvta_generic_to_shared(ones) % (1 << 18) / 16 | 8 << 16))
      : "memory");
  for (int i = 0; threadIdx.x == 0 && i < 128; i++) ((volatile half*)ones)[i] = half(0);
  out[threadIdx.x] = d[0];
#endif
}

std::vector<float> widened(const Buffer<half>& buffer) {
  auto halves = buffer.get();
  return tabulate(halves.size(), [&](int i) { return float(halves[i]); });
}

void only_on_hopper(const int* squares) {
  Buffer<half> tensor(tabulate(kRows * kColumns, [](int i) { return half(i % 1000); })), tiles(64);
  Buffer<CUtensorMap> map(std::vector(3, map_of(tensor, 8, 9, CU_TENSOR_MAP_SWIZZLE_NONE)));
  multicast_tile<<<2, 32>>>(map, tensor + kColumns, tiles);
  require_same("tiles", widened(tiles), tabulate(64, [](int i) {
                 return i % 32 < 24 ? (1 + i % 32 / 8 * 2) * kColumns + i % 8 : 0.f;
               }));
  Buffer<float> sums(128);
  reuse_operand<<<1, 128>>>(sums);
  require_same("sums", sums.get(), std::vector<float>(128, 16));
  Buffer<int> copies(64);
  multicast<<<2, 32>>>(squares, copies);
  require_same("multicast", copies.get(), tabulate(64, [](int i) { return i % 32 * (i % 32); }));
  Buffer<float> out(64 * 8);
  product_from_registers<<<1, 128>>>(out);
  require_same("from registers", out.get(), tabulate(64 * 8, [](int i) {
                 float sum = 0;
                 for (int k = 0; k < 16; k++) sum += element(i / 8, k) * element(5 + i % 8, k);
                 return sum;
               }));
}

int main() {
  auto numbers = tabulate(64, [](int i) { return i * i; });
  Buffer<int> from(numbers), to(numbers), copy(64);
  add_range<<<1, 64>>>(from, to, copy);
  require_same("sum", to.get(), tabulate(64, [](int i) { return 2 * i * i; }));
  require_same("copy", copy.get(), numbers);

  cudaDeviceProp device;
  CUDA(cudaGetDeviceProperties(&device, 0));
  if (device.major == 9) only_on_hopper(from);
  for (int swizzle = 0; swizzle < 4; swizzle++) {
    int width = 8 << swizzle;
    Buffer<half> tensor(tabulate(kRows * kColumns,
                                 [](int i) { return half(element(i / kColumns, i % kColumns)); })),
        seen(16 * width);
    Buffer<float> out(64 * 8);
    for (int transposed = 0; swizzle && device.major == 9 && transposed < 2; transposed++) {
      auto kernel = transposed ? product<1> : product<0>;
      kernel<<<1, 128>>>(map_of(tensor, width, 64, CUtensorMapSwizzle(swizzle)), width, 4 - swizzle,
                         out);
      auto got = out.get();
      for (int i = 0; i < 64 * 8; i++) {
        int want = 0;
        for (int k = 0; k < width; k++)
          want -= element(i / 8, k) * (transposed ? element(5 + k, i % 8) : element(5 + i % 8, k));
        REQUIRE(got[i] == want, "swizzle %d, transposed %d, element %d", swizzle, transposed, i);
      }
    }
    move_tile<<<1, 64>>>(map_of(tensor, width, 16, CUtensorMapSwizzle(swizzle)), seen, 16 * width);
    // Each 16 bytes trade places within a row, by the number of their 128-byte line.
    require_same("tile", widened(seen), tabulate(16 * width, [&](int i) {
                   int plain = i ^ i / 64 % (1 << swizzle) * 8;
                   return float(element(60 + plain / width, 72 + plain % width));
                 }));
    require_same("tensor", widened(tensor), tabulate(kRows * kColumns, [&](int i) {
                   int row = i / kColumns, column = i % kColumns;
                   if (column < width && row >= 20 && row < 36)
                     return float(element(40 + row, 72 + column));
                   return float(element(row, column) +
                                (column < width && row < 16 ? element(60 + row, 72 + column) : 0));
                 }));
  }
  return ok();
}
