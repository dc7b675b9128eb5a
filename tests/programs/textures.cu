// Textures and surfaces, against the formulas of the CUDA programming guide.
#include "check.h"

constexpr int W = 8, H = 4, D = 6, kPoints = 200;

float texel(int x, int y = 0, int z = 0) { return mix(x + W * (y + 8 * z)) % 64; }

cudaArray_t filled(int width, int height, int depth, unsigned flags) {
  auto format = cudaCreateChannelDesc<float>();
  cudaArray_t array;
  CUDA(cudaMalloc3DArray(&array, &format, make_cudaExtent(width, height, depth), flags));
  int rows = std::max(height, 1), slices = std::max(depth, 1);
  auto data = tabulate(width * rows * slices,
                       [&](int i) { return texel(i % width, i / width % rows, i / width / rows); });
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(data.data(), 4 * width, width, rows);
  copy.dstArray = array, copy.extent = make_cudaExtent(width, rows, slices);
  copy.kind = cudaMemcpyHostToDevice;
  CUDA(cudaMemcpy3D(&copy));
  return array;
}

cudaResourceDesc of(cudaArray_t array) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray, resource.res.array.array = array;
  return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, int mode, bool linear, bool normalized,
                               bool as_float = false) {
  cudaTextureDesc sampler = {};
  for (auto& each : sampler.addressMode) each = cudaTextureAddressMode(mode);
  sampler.filterMode = linear ? cudaFilterModeLinear : cudaFilterModePoint;
  sampler.normalizedCoords = normalized, sampler.borderColor[0] = 100;
  sampler.readMode = as_float ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  cudaTextureObject_t texture;
  CUDA(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
  return texture;
}

// The index that a mode gives, or -1 for the border.
int addressed(int mode, int i, int size) {
  int turn = (i % (2 * size) + 2 * size) % (2 * size);
  if (mode == cudaAddressModeWrap) return turn % size;
  if (mode == cudaAddressModeMirror) return turn < size ? turn : 2 * size - 1 - turn;
  return mode == cudaAddressModeClamp ? std::clamp(i, 0, size - 1)
         : i < size                   ? std::max(i, -1)
                                      : -1;
}

float sample(int mode, bool linear, std::vector<float> at, int layer = 0) {
  int sizes[] = {W, H, D}, axes = at.size();
  double sum = 0;
  for (int corner = 0; corner < (linear ? 1 << axes : 1); corner++) {
    int place[3] = {0, 0, layer};
    double weight = 1;
    for (int axis = 0; axis < axes; axis++) {
      double x = at[axis] - 0.5 * linear, share = std::round((x - std::floor(x)) * 256) / 256;
      place[axis] = addressed(mode, std::floor(x) + (corner >> axis & 1), sizes[axis]);
      if (linear) weight *= corner >> axis & 1 ? share : 1 - share;
    }
    sum +=
        weight *
        (std::min({place[0], place[1], place[2]}) < 0 ? 100 : texel(place[0], place[1], place[2]));
  }
  return sum;
}

// From -12 to 12, with more bits than a weight has, and never halfway between two weights.
BOTH float point(int i, int axis) {
  return int(mix(3 * i + axis) % 6144) / 256.0f - 12 + (i % 3 - 1) / 1024.0f;
}

template <class F, class G>
void compare(const char* what, F device, G host) {
  Buffer<int> indices(tabulate(kPoints, [](int i) { return i; }));
  require_same(what, on_device<float>(device, kPoints, indices),
               tabulate(kPoints, [&](int i) -> float { return host(i); }));
}

void filtering() {
  cudaArray_t line = filled(W, 0, 0, 0), plane = filled(W, H, 0, 0), volume = filled(W, H, D, 0);
  cudaArray_t lines = filled(W, 0, D, cudaArrayLayered), planes = filled(W, H, D, cudaArrayLayered);
  for (int mode = 0; mode < 4; mode++)
    for (bool linear : {false, true}) {
      bool normalized = mode == cudaAddressModeWrap || mode == cudaAddressModeMirror;
      float w = normalized ? W : 1, h = normalized ? H : 1;
      auto t = texture_of(of(line), mode, linear, normalized);
      compare(
          "1D", [=] __device__(int i) { return tex1D<float>(t, point(i, 0) / w); },
          [&](int i) { return sample(mode, linear, {point(i, 0)}); });
      t = texture_of(of(plane), mode, linear, normalized);
      compare(
          "2D", [=] __device__(int i) { return tex2D<float>(t, point(i, 0) / w, point(i, 1) / h); },
          [&](int i) { return sample(mode, linear, {point(i, 0), point(i, 1)}); });
      t = texture_of(of(lines), mode, linear, normalized);
      compare(
          "layered 1D",
          [=] __device__(int i) { return tex1DLayered<float>(t, point(i, 0) / w, i % D); },
          [&](int i) { return sample(mode, linear, {point(i, 0)}, i % D); });
      t = texture_of(of(planes), mode, linear, normalized);
      compare(
          "layered 2D",
          [=] __device__(int i) {
            return tex2DLayered<float>(t, point(i, 0) / w, point(i, 1) / h, i % D);
          },
          [&](int i) { return sample(mode, linear, {point(i, 0), point(i, 1)}, i % D); });
      if (normalized) continue;
      t = texture_of(of(volume), mode, linear, false);
      compare(
          "3D",
          [=] __device__(int i) { return tex3D<float>(t, point(i, 0), point(i, 1), point(i, 2)); },
          [&](int i) { return sample(mode, linear, {point(i, 0), point(i, 1), point(i, 2)}); });
      CUDA(cudaDestroyTextureObject(t));
    }
  auto t = texture_of(of(plane), cudaAddressModeClamp, false, false);
  compare(
      "gather",
      [=] __device__(int i) {
        float4 v = tex2Dgather<float4>(t, i % 7 + 1, i % 3 + 1);
        return v.x + 64 * (v.y + 64 * (v.z + 64 * v.w));
      },
      [](int i) {
        int x = i % 7, y = i % 3;
        return texel(x, y + 1) +
               64 * (texel(x + 1, y + 1) + 64 * (texel(x + 1, y) + 64 * texel(x, y)));
      });
  compare(
      "height",
      [=] __device__(int) {
        int height;
        asm("txq.height.b32 %0, [%1];" : "=r"(height) : "l"(t));
        return float(height);
      },
      [](int) { return H; });
  CUDA(cudaFreeArray(volume));
}

void cubes() {
  auto t = texture_of(of(filled(W, W, 12, cudaArrayCubemap | cudaArrayLayered)),
                      cudaAddressModeClamp, false, true);
  auto device = [=] __device__(int i) {
    float s = (i % W + 0.5f) / 4 - 1, u = (i / W % W + 0.5f) / 4 - 1;
    float3 faces[] = {{1, -u, -s}, {-1, -u, s}, {s, 1, u}, {s, -1, -u}, {s, -u, 1}, {-s, -u, -1}},
           at = faces[i % 6];
    return texCubemapLayered<float>(t, 3 * at.x, 3 * at.y, 3 * at.z, i / 100);
  };
  compare("cube", device, [](int i) { return texel(i % W, i / W % W, i % 6 + 6 * (i / 100)); });
}

void copies() {
  cudaArray_t first = filled(W, H, 0, 0), second = filled(W, H, 0, 0);
  std::vector<float> rows(W * H), row(W, -1);
  CUDA(cudaMemcpy2DArrayToArray(second, 0, 0, first, 0, 2, 4 * W, 1));
  CUDA(cudaMemcpy2DToArray(second, 0, 1, row.data(), 4 * W, 4 * W, 1, cudaMemcpyHostToDevice));
  CUDA(cudaMemcpy2DFromArray(rows.data(), 4 * W, second, 0, 0, 4 * W, H, cudaMemcpyDeviceToHost));
  require_same("rows", rows, tabulate(W * H, [](int i) {
                 return i / W == 1 ? -1 : texel(i % W, i < W ? 2 : i / W);
               }));
  REQUIRE(cudaMemcpy2DToArray(second, 4, 0, row.data(), 4 * W, 4 * W, 1, cudaMemcpyHostToDevice) ==
              cudaErrorInvalidValue,
          "past the edge");
  cudaGetLastError();
}

void plain_memory() {
  Buffer<uchar4> bytes(tabulate(128, [](int i) { return make_uchar4(i, 2 * i, 0, 255 - i); }));
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {bytes.pointer, cudaCreateChannelDesc<uchar4>(), 4 * 128};
  Buffer<cudaTextureObject_t> both({texture_of(resource, 1, false, false), 0});
  cudaTextureObject_t* handle = both;
  compare(
      "fetch",
      [=] __device__(int i) {
        uchar4 v = tex1Dfetch<uchar4>(*handle, i);
        return float(v.y + 256 * v.w);
      },
      [](int i) { return i < 128 ? 2 * i + 256 * (255 - i) : 0; });
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {bytes.pointer, cudaCreateChannelDesc<uchar4>(), 10, 8, 64};
  auto t = texture_of(resource, cudaAddressModeClamp, false, false, true);
  compare(
      "pitched", [=] __device__(int i) { return tex2D<float4>(t, i % 12, i % 8).x; },
      [](int i) { return (std::min(i % 12, 9) + 16 * (i % 8)) / 255.0f; });
}

__global__ void double_texels(cudaSurfaceObject_t from, cudaSurfaceObject_t to) {
  int x = 4 * threadIdx.x, y = threadIdx.y, z = blockIdx.x;
  float sum = surf3Dread<float>(from, x + 4, y, z, cudaBoundaryModeZero) +
              surf3Dread<float>(from, x, y - 1, z, cudaBoundaryModeClamp);
  surf2DLayeredwrite(sum, to, x, y, z, cudaBoundaryModeZero);
}

void surfaces() {
  cudaResourceDesc from = of(filled(W, H, D, cudaArraySurfaceLoadStore)),
                   to = of(filled(W, H, D, cudaArraySurfaceLoadStore | cudaArrayLayered));
  cudaSurfaceObject_t source, target;
  CUDA(cudaCreateSurfaceObject(&source, &from));
  CUDA(cudaCreateSurfaceObject(&target, &to));
  double_texels<<<D, dim3(W + 1, H)>>>(source, target);
  compare(
      "surface",
      [=] __device__(int i) {
        return surf2DLayeredread<float>(target, 4 * (i % W), i / W % H, i % D);
      },
      [](int i) {
        int x = i % W, y = i / W % H;
        return (x + 1 < W ? texel(x + 1, y, i % D) : 0) + texel(x, std::max(y - 1, 0), i % D);
      });
  CUDA(cudaDestroySurfaceObject(source));
}

int main() {
  filtering(), cubes(), copies(), plain_memory(), surfaces();
  return ok();
}
