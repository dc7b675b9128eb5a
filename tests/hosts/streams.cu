// The order of work in streams, and between them and the host. Also built with per-thread streams.
#include <csignal>

#include "host.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
constexpr bool kPerThread = true;
#else
constexpr bool kPerThread = false;
#endif

void work_is_asynchronous() {
  auto stream = new_stream();
  auto start = new_event(), stop = new_event();
  int *number = pinned(), pageable = 4;
  float elapsed;
  Buffer<int> data(1);
  CUDA(cudaEventRecord(start, stream));
  Gate gate(stream);
  CUDA(cudaMemcpyAsync(data, &pageable, 4, cudaMemcpyHostToDevice, stream));
  pageable = 9;
  append<<<1, 1, 0, stream>>>(data, 2);
  CUDA(cudaMemcpyAsync(number, data, 4, cudaMemcpyDeviceToHost, stream));
  CUDA(cudaLaunchHostFunc(stream, [](void* it) { *(int*)it += 100; }, number));
  CUDA(cudaEventRecord(stop, stream));
  GIVES(cudaStreamQuery(stream), cudaErrorNotReady);
  GIVES(cudaEventQuery(stop), cudaErrorNotReady);
  GIVES(cudaEventElapsedTime(&elapsed, start, stop), cudaErrorNotReady);
  CUDA(cudaEventSynchronize(start));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  REQUIRE(*number == 0, "%d", *number);
  CUDA(cudaStreamDestroy(stream));
  gate.open();
  while (cudaEventQuery(stop) == cudaErrorNotReady) {
  }
  CUDA(cudaEventElapsedTime(&elapsed, start, stop));
  REQUIRE(*number == 142 && elapsed >= 20, "%d after %g ms", *number, elapsed);
}

// Whether work in the second stream waits for earlier work in the first.
bool follows(cudaStream_t first, cudaStream_t second, bool with_event = false) {
  int* number = pinned();
  auto event = new_event();
  Gate gate(first);
  append<<<1, 1, 0, first>>>(number, 1);
  CUDA(cudaEventRecord(event, first));
  if (with_event) CUDA(cudaStreamWaitEvent(second, event));
  CUDA(cudaEventDestroy(event));
  append<<<1, 1, 0, second>>>(number, 2);
  for (int i = 0; i < 300 && cudaStreamQuery(second); i++)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  gate.open();
  CUDA(cudaDeviceSynchronize());
  REQUIRE(*number == 12 || *number == 21, "%d", *number);
  return *number == 12;
}

void default_streams() {
  auto blocking = new_stream(), other = new_stream(), apart = new_stream(cudaStreamNonBlocking);
  REQUIRE(follows(blocking, cudaStreamLegacy) && follows(cudaStreamLegacy, blocking), "");
  REQUIRE(follows(cudaStreamPerThread, cudaStreamLegacy) && follows(apart, other, true), "");
  REQUIRE(!follows(blocking, other) && !follows(cudaStreamLegacy, apart), "");
  REQUIRE(follows(blocking, 0) == !kPerThread, "");
  unsigned long long own, others;
  CUDA(cudaStreamGetId(0, &own));
  std::thread([&] { CUDA(cudaStreamGetId(0, &others)); }).join();
  REQUIRE((own != others) == kPerThread, "");
}

__global__ void raise_flag(volatile int* flag) { *flag = 1; }

void streams_wait_for_each_other() {
  auto first = new_stream(), second = new_stream();
  Buffer<int> words(2);
  Gate gate(first);
  CUdeviceptr word = CUdeviceptr(words.pointer);
  GIVES(DRIVER(cuStreamWriteValue32)(first, word, 7, 0), CUDA_SUCCESS);
  raise_flag<<<1, 1, 0, second>>>(gate.flag);
  GIVES(DRIVER(cuStreamWaitValue32)(second, word, 6, CU_STREAM_WAIT_VALUE_GEQ), CUDA_SUCCESS);
  append<<<1, 1, 0, second>>>(words, 3);
  CUDA(cudaStreamSynchronize(second));
  REQUIRE(fetch(words) == 73, "");
}

void threads_share_the_device() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; i++)
    threads.emplace_back([i] {
      auto stream = i % 2 ? new_stream() : 0;
      for (int round = 0, *number, got; round < 200; round++) {
        CUDA(cudaMallocAsync(&number, 4, stream));
        CUDA(cudaMemsetAsync(number, 0, 4, stream));
        for (int digit : {i, 9, round % 10}) append<<<1, 1, 0, stream>>>(number, digit);
        CUDA(cudaMemcpyAsync(&got, number, 4, cudaMemcpyDeviceToHost, stream));
        CUDA(cudaFreeAsync(number, stream));
        REQUIRE(got == 100 * i + 90 + round % 10, "%d", got);
      }
    });
  for (auto& each : threads) each.join();
}

// A handler that the host installs later gets none of a kernel's faults, and stays in place.
void a_fault_reaches_callbacks_and_not_the_host() {
  auto handler = +[](int) { abort(); };
  signal(SIGSEGV, handler);
  static std::atomic<int> seen = -1;
  int* number = pinned();
  Gate gate(0);
  append<<<1, 1>>>(nullptr, 1), append<<<1, 1>>>(number, 1);
  CUDA(cudaStreamAddCallback(0, [](auto, cudaError_t error, void*) { seen = error; }, 0, 0));
  gate.open();
  GIVES(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  REQUIRE(seen == cudaErrorIllegalAddress && !*number && signal(SIGSEGV, SIG_DFL) == handler, "");
  CUDA(cudaDeviceReset());
}

int main() {
  work_is_asynchronous(), default_streams(), streams_wait_for_each_other();
  a_fault_reaches_callbacks_and_not_the_host(), threads_share_the_device();
  return ok();
}
