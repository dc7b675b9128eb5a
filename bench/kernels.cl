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
