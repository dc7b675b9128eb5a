// Long runs of the driver's busiest paths. argv[1] divides their lengths.
#include <dirent.h>
#include <unistd.h>

#include <random>

#include "host.h"

__global__ void add(unsigned* total, unsigned amount) { *total += amount; }
__global__ void contend(unsigned* totals) {
  __shared__ unsigned own;
  if (!threadIdx.x) own = 0;
  __syncthreads();
  atomicAdd(&own, 1), atomicAdd(totals + threadIdx.x % 2, 1);
  for (unsigned seen = 0, now; (now = atomicCAS(totals + 2, seen, seen + 1)) != seen;) seen = now;
  __syncthreads();
  if (!threadIdx.x) atomicAdd(totals + 3, own);
}

void allocations(int count) {
  std::mt19937 chance(1);
  std::vector<std::pair<unsigned*, size_t>> held(256);
  for (int turn = 0; turn < count; turn++) {
    auto& [start, words] = held[chance() % held.size()];
    if (start) {
      REQUIRE(size_t(fetch((int*)start + words - 1)) == words, "another allocation overlaps it");
      CUDA(turn % 3 ? cudaFree(start) : cudaFreeAsync(start, 0));
    }
    words = 1 + chance() % (1 << (turn % 500 ? chance() % 15 : 20));
    CUDA(turn % 5 ? cudaMalloc(&start, 4 * words) : cudaMallocAsync(&start, 4 * words, 0));
    CUDA(cudaMemcpy(start + words - 1, &words, 4, cudaMemcpyHostToDevice));
  }
  for (auto [start, words] : held) CUDA(cudaFree(start));
}

void launches(int count) {
  Buffer<unsigned> total(1);
  for (int turn = 0; turn < count; turn++) add<<<1, 1>>>(total, 1);
  REQUIRE(total.get()[0] == unsigned(count), "a launch was lost");
}

void streams(int count) {
  std::vector<std::thread> threads;
  for (unsigned number = 1; number <= 8; number++)
    threads.emplace_back([=] {
      Buffer<unsigned> total(1);
      cudaStream_t stream = new_stream(number % 2);
      for (unsigned turn = 1, seen; turn <= unsigned(count); turn++) {
        add<<<1, 1, 0, stream>>>(total, number);
        if (turn % 16) continue;
        cudaEvent_t event = new_event();
        CUDA(cudaMemcpyAsync(&seen, total, 4, cudaMemcpyDeviceToHost, stream));
        CUDA(cudaEventRecord(event, stream));
        CUDA(cudaEventSynchronize(event));
        CUDA(cudaEventDestroy(event));
        REQUIRE(seen == turn * number, "%u after %u launches", seen, turn);
      }
      CUDA(cudaStreamDestroy(stream));
    });
  for (auto& each : threads) each.join();
}

void atomics(int count) {
  Buffer<unsigned> totals(4);
  for (unsigned turn = 1; turn <= unsigned(count); turn++) {
    contend<<<8, 64>>>(totals);
    require_same("totals", totals.get(), {256 * turn, 256 * turn, 512 * turn, 512 * turn});
  }
}

long entries_of(const char* path) {
  long count = -2;
  DIR* folder = opendir(path);
  while (readdir(folder)) count++;
  return closedir(folder), count;
}

struct Usage {
  long kilobytes, threads = entries_of("/proc/self/task"), files = entries_of("/proc/self/fd");
  Usage() {
    FILE* file = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(file, "%*d %ld", &kilobytes) == 1, "no statm");
    fclose(file), kilobytes *= getpagesize() / 1024;
  }
};

// The first fifth of a phase fills the pools. After it, nothing may grow but to their bounds.
int main(int count, char** argv) {
  const struct {
    const char* name;
    void (*run)(int);
    int count;
  } phases[] = {{"allocations", allocations, 1000000},
                {"launches", launches, 1000000},
                {"launches on each of 8 streams", streams, 50000},
                {"rounds of atomics", atomics, 5000}};
  bool measures = count < 3;  // a sanitizer holds on to freed memory
  for (auto [name, run, full] : phases) {
    int turns = full / atoi(argv[1]);
    run(turns / 5);
    Usage before;
    run(turns);
    Usage after;
    fprintf(stderr, "%d %s: %+ld KiB, %+ld threads, %+ld descriptors\n", turns, name,
            after.kilobytes - before.kilobytes, after.threads - before.threads,
            after.files - before.files);
    // Each stream that can run has a worker, and how many can at once is a matter of chance.
    REQUIRE(!measures || (after.kilobytes < before.kilobytes + 8192 &&
                          after.threads <= before.threads + 8 && after.files == before.files),
            "growth");
  }
  return ok();
}
