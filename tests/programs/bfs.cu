// Breadth-first search of a random graph, with frontier queues.
#include "check.h"

__global__ void expand(const int* starts, const int* edges, const int* frontier, int count,
                       int* depth, int* next, int* next_count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  int node = frontier[i];
  for (int e = starts[node]; e < starts[node + 1]; e++)
    if (atomicCAS(&depth[edges[e]], -1, depth[node] + 1) == -1)
      next[atomicAdd(next_count, 1)] = edges[e];
}

int main() {
  const int n = 20000;
  std::vector<int> starts = {0}, edges, want(n, -1), queue = {0};
  for (int v = 0; v < n; v++) {
    for (uint32_t k = 0; k < 1 + mix(v) % 4; k++) edges.push_back(mix(31 * v + k) % n);
    starts.push_back(edges.size());
  }
  want[0] = 0;
  Buffer<int> d_starts(starts), d_edges(edges), depth(want), a(n), b(n), counter(1);
  int *frontier = a, *next = b;
  for (int count = 1; count; count = counter.get()[0], std::swap(frontier, next)) {
    CUDA(cudaMemset(counter, 0, sizeof(int)));
    expand<<<(count + 63) / 64, 64>>>(d_starts, d_edges, frontier, count, depth, next, counter);
  }
  for (size_t i = 0; i < queue.size(); i++)
    for (int v = queue[i], e = starts[v]; e < starts[v + 1]; e++)
      if (want[edges[e]] < 0) want[edges[e]] = want[v] + 1, queue.push_back(edges[e]);
  REQUIRE(queue.size() > n / 2, "the graph is mostly connected");
  require_same("depth", depth.get(), want);
  return ok();
}
