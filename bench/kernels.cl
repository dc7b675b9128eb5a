// The kernels of kernels.cu in OpenCL, line for line.
#define TILE 16
#define GROUP 256

__kernel void saxpy(int n, float a, __global const float* x, __global float* y) {
  int i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

__kernel void sgemm(int n, __global const float* a, __global const float* b, __global float* c) {
  __local float left[TILE][TILE], right[TILE][TILE];
  int x = get_local_id(0), y = get_local_id(1);
  int row = get_group_id(1) * TILE + y, column = get_group_id(0) * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

__kernel void reduce(int n, __global const float* in, __global float* sums) {
  __local float partial[GROUP];
  int t = get_local_id(0), i = get_global_id(0);
  partial[t] = i < n ? in[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = partial[0];
}

__kernel void mandelbrot(int size, int limit, __global int* counts) {
  int x = get_global_id(0), y = get_global_id(1);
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

__kernel void nbody(int n, __global const float4* bodies, __global float4* forces) {
  int i = get_global_id(0);
  if (i >= n) return;
  float4 me = bodies[i], total = {0, 0, 0, 0};
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
    float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    float pull = other.w * inverse * inverse * inverse;
    total.x += dx * pull, total.y += dy * pull, total.z += dz * pull;
  }
  forces[i] = total;
}

__kernel void spmv(int rows, __global const int* starts, __global const int* columns,
                   __global const float* values, __global const float* x, __global float* y) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float sum = 0;
  for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

__kernel void stencil(int size, __global const float* in, __global float* out) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= size - 1 || y >= size - 1) return;
  int i = y * size + x;
  out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - size] + in[i + size]);
}

__kernel void transpose(int size, __global const float* in, __global float* out) {
  __local float tile[32][33];
  int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(top + y + j) * size + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int j = 0; j < 32; j += 8) out[(left + y + j) * size + top + x] = tile[x][y + j];
}

__kernel void convolve(int size, __global const float* weights, __global const float* in, __global float* out) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int j = -2; j <= 2; j++)
    for (int i = -2; i <= 2; i++) {
      int row = min(max(y + j, 0), size - 1), column = min(max(x + i, 0), size - 1);
      sum += weights[5 * j + i + 12] * in[row * size + column];
    }
  out[y * size + x] = sum;
}

__kernel void scan(int n, __global const int* in, __global int* out) {
  __local int sums[GROUP];
  int t = get_local_id(0), i = get_global_id(0);
  sums[t] = i < n ? in[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = 1; step < GROUP; step *= 2) {
    int earlier = t >= step ? sums[t - step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[t] += earlier;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i < n) out[i] = sums[t];
}

__kernel void histogram(int n, __global const unsigned char* in, __global unsigned* counts) {
  __local unsigned own[GROUP];
  own[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    atomic_add(&own[in[i]], 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[get_local_id(0)], own[get_local_id(0)]);
}

__kernel void softmax(int width, __global const float* in, __global float* out) {
  __local float partial[GROUP];
  int t = get_local_id(0);
  in += get_group_id(0) * width, out += get_group_id(0) * width;
  float top = -INFINITY, sum = 0;
  for (int i = t; i < width; i += GROUP) top = fmax(top, in[i]);
  partial[t] = top;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = GROUP / 2; step > 0; step /= 2) {
    if (t < step) partial[t] = fmax(partial[t], partial[t + step]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  top = partial[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = t; i < width; i += GROUP) sum += out[i] = exp(in[i] - top);
  partial[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int step = GROUP / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int i = t; i < width; i += GROUP) out[i] /= partial[0];
}

__kernel void waves(int n, __global const float* in, __global float* out) {
  int i = get_global_id(0);
  if (i < n) out[i] = exp(-in[i]) * sin(20 * in[i]) + log(1 + in[i]) * tanh(in[i]);
}

__kernel void hash(int n, __global const unsigned* in, __global unsigned* out) {
  int i = get_global_id(0);
  if (i >= n) return;
  unsigned h = in[i];
  for (int turn = 0; turn < 16; turn++) {
    h = (h ^ h >> 16) * 0x85ebca6bu + turn;
    h = (h << 13 | h >> 19) * 0xc2b2ae35u;
  }
  out[i] = h;
}

__kernel void orbits(int n, int steps, __global const double* speeds, __global double* radii) {
  int i = get_global_id(0);
  if (i >= n) return;
  double x = 1, y = 0, u = 0, v = speeds[i];
  for (int step = 0; step < steps; step++) {
    double square = x * x + y * y, pull = 0.01 / (square * sqrt(square));
    u -= pull * x, v -= pull * y;
    x += 0.01 * u, y += 0.01 * v;
  }
  radii[i] = sqrt(x * x + y * y);
}

__kernel void blend(int n, __global const float4* front, __global const float4* back, __global float4* out) {
  int i = get_global_id(0);
  if (i >= n) return;
  float4 f = front[i], b = back[i], mixed;
  mixed.x = f.x + (1 - f.w) * b.x, mixed.y = f.y + (1 - f.w) * b.y;
  mixed.z = f.z + (1 - f.w) * b.z, mixed.w = f.w + (1 - f.w) * b.w;
  out[i] = mixed;
}

__kernel void triad(int n, float a, __global const float* x, __global const float* y, __global float* out) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0))
    out[i] = a * x[i] + y[i];
}

// 32 threads for each row. Subgroups have no fixed size, so they meet in local memory.
__kernel void gemv(int width, __global const float* matrix, __global const float* x, __global float* y) {
  int row = get_global_id(0) / 32, lane = get_local_id(0) % 32;
  float sum = 0;
  for (int i = lane; i < width; i += 32) sum += matrix[row * width + i] * x[i];
  __local float partial[GROUP];
  int t = get_local_id(0);
  partial[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 1; lane == 0 && i < 32; i++) sum += partial[t + i];
  if (lane == 0) y[row] = sum;
}

// One level of a breadth-first search.
__kernel void bfs(int n, int level, __global const int* starts, __global const int* targets,
                               __global const int* levels, __global int* reached) {
  int node = get_global_id(0);
  if (node >= n || levels[node] != level) return;
  for (int at = starts[node]; at < starts[node + 1]; at++)
    if (levels[targets[at]] < 0) reached[targets[at]] = 1;
}

// Each thread has 4 by 4 results in registers.
__kernel void sgemm_4x4(int n, __global const float* a, __global const float* b, __global float* c) {
  __local float left[TILE][64], right[TILE][64];
  int x = get_local_id(0), y = get_local_id(1), top = get_group_id(1) * 64, first = get_group_id(0) * 64;
  float sums[4][4] = {{0}};
  for (int start = 0; start < n; start += TILE) {
    for (int i = 0; i < 64; i += TILE) {
      left[x][y + i] = a[(top + y + i) * n + start + x];
      right[y][x + i] = b[(start + y) * n + first + x + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][4 * y + i] * right[k][4 * x + j];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(top + 4 * y + i) * n + first + 4 * x + j] = sums[i][j];
}
