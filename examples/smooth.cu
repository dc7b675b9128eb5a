// nvcc -shared -Xcompiler -fPIC -arch=sm_80 smooth.cu -o libsmooth.so
struct Window {
  int first, count;
};

__constant__ float weights[3];

__global__ void smooth(const float* in, float* out, Window window) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = window.first + i;
  if (i < window.count)
    out[i] = weights[0] * in[at - 1] + weights[1] * in[at] + weights[2] * in[at + 1];
}
