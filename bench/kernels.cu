// The benchmark kernels. kernels.cl has the same ones, line for line, and kernels.c as plain loops.
#define TILE 16
#define GROUP 256

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void sgemm(int n, const float* a, const float* b, float* c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

extern "C" __global__ void reduce(int n, const float* in, float* sums) {
  __shared__ float partial[GROUP];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void mandelbrot(int size, int limit, int* counts) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= size || y >= size) return;
  float step = 3.0f / size, cr = x * step - 2.0f, ci = y * step - 1.5f, zr = 0, zi = 0;
  int count = 0;
  for (; count < limit && zr * zr + zi * zi < 4.0f; count++) {
    float next = zr * zr - zi * zi + cr;
    zi = 2.0f * zr * zi + ci;
    zr = next;
  }
  counts[y * size + x] = count;
}

extern "C" __global__ void nbody(int n, const float4* bodies, float4* forces) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 me = bodies[i], total = {0, 0, 0, 0};
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    float pull = other.w * inverse * inverse * inverse;
    total.x += dx * pull, total.y += dy * pull, total.z += dz * pull;
  }
  forces[i] = total;
}

extern "C" __global__ void spmv(int rows, const int* starts, const int* columns,
                                const float* values, const float* x, float* y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

extern "C" __global__ void stencil(int size, const float* in, float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= size - 1 || y >= size - 1) return;
  int i = y * size + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - size] + in[i + size]);
}

extern "C" __global__ void transpose(int size, const float* in, float* out) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(top + y + j) * size + left + x];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(left + y + j) * size + top + x] = tile[x][y + j];
}

extern "C" __global__ void convolve(int size, const float* weights, const float* in, float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int j = -2; j <= 2; j++)
    for (int i = -2; i <= 2; i++) {
      int row = min(max(y + j, 0), size - 1), column = min(max(x + i, 0), size - 1);
      sum += weights[5 * j + i + 12] * in[row * size + column];
    }
  out[y * size + x] = sum;
}

extern "C" __global__ void scan(int n, const int* in, int* out) {
  __shared__ int sums[GROUP];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  sums[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int step = 1; step < GROUP; step *= 2) {
    int earlier = t >= step ? sums[t - step] : 0;
    __syncthreads();
    sums[t] += earlier;
    __syncthreads();
  }
  if (i < n) out[i] = sums[t];
}

extern "C" __global__ void histogram(int n, const unsigned char* in, unsigned* counts) {
  __shared__ unsigned own[GROUP];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[in[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

extern "C" __global__ void softmax(int width, const float* in, float* out) {
  __shared__ float partial[GROUP];
  int t = threadIdx.x;
  in += blockIdx.x * width, out += blockIdx.x * width;
  float top = -INFINITY, sum = 0;
  for (int i = t; i < width; i += GROUP) top = fmaxf(top, in[i]);
  partial[t] = top;
  __syncthreads();
  for (int step = GROUP / 2; step > 0; step /= 2) {
    if (t < step) partial[t] = fmaxf(partial[t], partial[t + step]);
    __syncthreads();
  }
  top = partial[0];
  __syncthreads();
  for (int i = t; i < width; i += GROUP) sum += out[i] = expf(in[i] - top);
  partial[t] = sum;
  __syncthreads();
  for (int step = GROUP / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }
  for (int i = t; i < width; i += GROUP) out[i] /= partial[0];
}

extern "C" __global__ void waves(int n, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = expf(-in[i]) * sinf(20 * in[i]) + logf(1 + in[i]) * tanhf(in[i]);
}

extern "C" __global__ void hash(int n, const unsigned* in, unsigned* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned h = in[i];
  for (int round = 0; round < 16; round++) {
    h = (h ^ h >> 16) * 0x85ebca6bu + round;
    h = (h << 13 | h >> 19) * 0xc2b2ae35u;
  }
  out[i] = h;
}

extern "C" __global__ void orbits(int n, int steps, const double* speeds, double* radii) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double x = 1, y = 0, u = 0, v = speeds[i];
  for (int step = 0; step < steps; step++) {
    double square = x * x + y * y, pull = 0.01 / (square * sqrt(square));
    u -= pull * x, v -= pull * y;
    x += 0.01 * u, y += 0.01 * v;
  }
  radii[i] = sqrt(x * x + y * y);
}

extern "C" __global__ void blend(int n, const float4* front, const float4* back, float4* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 f = front[i], b = back[i], mixed;
  mixed.x = f.x + (1 - f.w) * b.x, mixed.y = f.y + (1 - f.w) * b.y;
  mixed.z = f.z + (1 - f.w) * b.z, mixed.w = f.w + (1 - f.w) * b.w;
  out[i] = mixed;
}

extern "C" __global__ void triad(int n, float a, const float* x, const float* y, float* out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    out[i] = a * x[i] + y[i];
}

// A warp for each row.
extern "C" __global__ void gemv(int width, const float* matrix, const float* x, float* y) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int i = lane; i < width; i += 32) sum += matrix[row * width + i] * x[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
}

// One level of a breadth-first search.
extern "C" __global__ void bfs(int n, int level, const int* starts, const int* targets,
                               const int* levels, int* reached) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= n || levels[node] != level) return;
  for (int at = starts[node]; at < starts[node + 1]; at++)
    if (levels[targets[at]] < 0) reached[targets[at]] = 1;
}

// Each thread has 4 by 4 results in registers.
extern "C" __global__ void sgemm_4x4(int n, const float* a, const float* b, float* c) {
  __shared__ float left[TILE][64], right[TILE][64];
  int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 64, first = blockIdx.x * 64;
  float sums[4][4] = {{0}};
  for (int start = 0; start < n; start += TILE) {
    for (int i = 0; i < 64; i += TILE) {
      left[x][y + i] = a[(top + y + i) * n + start + x];
      right[y][x + i] = b[(start + y) * n + first + x + i];
    }
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][4 * y + i] * right[k][4 * x + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(top + 4 * y + i) * n + first + 4 * x + j] = sums[i][j];
}
