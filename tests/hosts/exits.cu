// Ends in the state that argv[1] numbers, with the status that argv[2] gives.
#include <unistd.h>

#include "host.h"

int *number, status;

void use_the_driver() {
  CUDA(cudaMemset(number, 0, sizeof(int)));
  append<<<1, 1>>>(number, 7);
  if (fetch(number) != 7) _exit(99);
}

struct UsesTheDriverAtItsEnd {
  ~UsesTheDriverAtItsEnd() { use_the_driver(); }
};

void start_endless_kernel(int blocks = 1) {
  wait_for<<<blocks, 32, 0, new_stream(cudaStreamNonBlocking)>>>(pinned());
}

void (*const kStates[])() = {
    [] { append<<<1, 32>>>(number, 1); },
    [] {
      for (int turn = 0; turn < 500; turn++) append<<<8, 32>>>(number, 1);
    },
    [] { start_endless_kernel(); },
    [] { start_endless_kernel(20), usleep(2000), exit(status); },
    [] { atexit(use_the_driver); },
    [] { static UsesTheDriverAtItsEnd object; },
    [] { thread_local UsesTheDriverAtItsEnd object; },
    [] { std::thread([] { thread_local UsesTheDriverAtItsEnd object; use_the_driver(); }).join(); },
    [] { start_endless_kernel(), std::thread(exit, status).join(); },
    [] { start_endless_kernel(), atexit(use_the_driver); },
    [] { CUDA(cudaLaunchHostFunc(new_stream(), [](void*) { pause(); }, nullptr)); },
    [] {
      cudaStream_t stream = new_stream();
      CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
      append<<<1, 1, 0, stream>>>(number, 1);
    },
    [] { append<<<4, 32>>>(nullptr, 1); },
};

int main(int, char** argv) {
  status = atoi(argv[2]);
  CUDA(cudaMalloc(&number, sizeof(int)));
  use_the_driver();
  kStates[atoi(argv[1]) % std::size(kStates)]();
  return status;
}
