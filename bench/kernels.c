// What the kernels of kernels.cu compute, as one would write it for a CPU. After a kernel's own
// parameters comes the number of its blocks.
#include <math.h>
#include <string.h>

#define GROUP 256
#define PARALLEL _Pragma("omp parallel for")
#define UNEVEN _Pragma("omp parallel for schedule(dynamic, 16)")
#define IN(type) const type* restrict
#define OUT(type) type* restrict

static int clamp(int x, int size) { return x < 0 ? 0 : x >= size ? size - 1 : x; }

void saxpy(int n, float a, IN(float) x, OUT(float) y) {
  PARALLEL for (int i = 0; i < n; i++) y[i] = a * x[i] + y[i];
}

void triad(int n, float a, IN(float) x, IN(float) y, OUT(float) out) {
  PARALLEL for (int i = 0; i < n; i++) out[i] = a * x[i] + y[i];
}

void blend(int n, IN(float) front, IN(float) back, OUT(float) out) {
  PARALLEL for (long i = 0; i < n; i++)
    for (int c = 0; c < 4; c++)
      out[4 * i + c] = front[4 * i + c] + (1 - front[4 * i + 3]) * back[4 * i + c];
}

void stencil(int size, IN(float) in, OUT(float) out) {
  PARALLEL for (int y = 1; y < size - 1; y++)
    for (int i = y * size + 1; i < y * size + size - 1; i++)
      out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - size] + in[i + size]);
}

void transpose(int size, IN(float) in, OUT(float) out) {
  PARALLEL for (int top = 0; top < size; top += 32)
    for (int left = 0; left < size; left += 32)
      for (int x = left; x < left + 32; x++)
        for (int y = top; y < top + 32; y++) out[x * size + y] = in[y * size + x];
}

void convolve(int size, IN(float) weights, IN(float) in, OUT(float) out) {
  PARALLEL for (int y = 0; y < size; y++)
    for (int x = 0; x < size; x++) {
      float sum = 0;
      for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
          sum += weights[5 * j + i + 12] * in[clamp(y + j, size) * size + clamp(x + i, size)];
      out[y * size + x] = sum;
    }
}

void reduce(int n, IN(float) in, OUT(float) sums) {
  PARALLEL for (int block = 0; block < n / GROUP; block++) {
    float sum = 0;
    for (int i = 0; i < GROUP; i++) sum += in[block * GROUP + i];
    sums[block] = sum;
  }
}

void scan(int n, IN(int) in, OUT(int) out) {
  PARALLEL for (int first = 0; first < n; first += GROUP)
    for (int i = first, sum = 0; i < first + GROUP; i++) out[i] = sum += in[i];
}

void histogram(int n, IN(unsigned char) in, OUT(unsigned) counts) {
#pragma omp parallel for reduction(+ : counts[ : GROUP])
  for (int i = 0; i < n; i++) counts[in[i]]++;
}

void softmax(int width, IN(float) in, OUT(float) out, int rows) {
  PARALLEL for (int row = 0; row < rows; row++) {
    float top = -INFINITY, sum = 0;
    int first = row * width, end = first + width;
    for (int i = first; i < end; i++) top = in[i] > top ? in[i] : top;
    for (int i = first; i < end; i++) sum += out[i] = expf(in[i] - top);
    for (int i = first; i < end; i++) out[i] /= sum;
  }
}

void gemv(int width, IN(float) matrix, IN(float) x, OUT(float) y, int blocks) {
  PARALLEL for (int row = 0; row < 8 * blocks; row++) {
    float sum = 0;
    for (int i = 0; i < width; i++) sum += matrix[row * width + i] * x[i];
    y[row] = sum;
  }
}

void sgemm(int n, IN(float) a, IN(float) b, OUT(float) c) {
  PARALLEL for (int i = 0; i < n; i++) {
    memset(c + i * n, 0, n * sizeof *c);
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}

void sgemm_4x4(int n, IN(float) a, IN(float) b, OUT(float) c) { sgemm(n, a, b, c); }

void mandelbrot(int size, int limit, OUT(int) counts) {
  UNEVEN for (int y = 0; y < size; y++)
    for (int x = 0; x < size; x++) {
      float step = 3.0f / size, cr = x * step - 2.0f, ci = y * step - 1.5f, zr = 0, zi = 0;
      int count = 0;
      for (; count < limit && zr * zr + zi * zi < 4.0f; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = next;
      }
      counts[y * size + x] = count;
    }
}

void nbody(int n, IN(float) bodies, OUT(float) forces) {
  PARALLEL for (int i = 0; i < n; i++) {
    float x = 0, y = 0, z = 0;
    for (const float *me = bodies + 4 * i, *other = bodies; other < bodies + 4 * n; other += 4) {
      float dx = other[0] - me[0], dy = other[1] - me[1], dz = other[2] - me[2];
      float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float pull = other[3] * inverse * inverse * inverse;
      x += dx * pull, y += dy * pull, z += dz * pull;
    }
    forces[4 * i] = x, forces[4 * i + 1] = y, forces[4 * i + 2] = z;
  }
}

void waves(int n, IN(float) in, OUT(float) out) {
  PARALLEL for (int i = 0; i < n; i++)
    out[i] = expf(-in[i]) * sinf(20 * in[i]) + logf(1 + in[i]) * tanhf(in[i]);
}

void hash(int n, IN(unsigned) in, OUT(unsigned) out) {
  PARALLEL for (int i = 0; i < n; i++) {
    unsigned h = in[i];
    for (int round = 0; round < 16; round++) {
      h = (h ^ h >> 16) * 0x85ebca6bu + round;
      h = (h << 13 | h >> 19) * 0xc2b2ae35u;
    }
    out[i] = h;
  }
}

void orbits(int n, int steps, IN(double) speeds, OUT(double) radii) {
  PARALLEL for (int i = 0; i < n; i++) {
    double x = 1, y = 0, u = 0, v = speeds[i];
    for (int step = 0; step < steps; step++) {
      double square = x * x + y * y, pull = 0.01 / (square * sqrt(square));
      u -= pull * x, v -= pull * y;
      x += 0.01 * u, y += 0.01 * v;
    }
    radii[i] = sqrt(x * x + y * y);
  }
}

void spmv(int rows, IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y) {
  PARALLEL for (int row = 0; row < rows; row++) {
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
  }
}

void bfs(int n, int level, IN(int) starts, IN(int) targets, IN(int) levels, OUT(int) reached) {
  PARALLEL for (int node = 0; node < n; node++)
    for (int at = starts[node]; levels[node] == level && at < starts[node + 1]; at++)
      if (levels[targets[at]] < 0) reached[targets[at]] = 1;
}
