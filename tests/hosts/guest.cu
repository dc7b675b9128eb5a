// A program that treats its process as its own. argv[1] names what it does.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <string>

#include "host.h"

template <int kValue>
__global__ void set(int* number) { *number = kValue; }
__global__ void print(int precision) { printf("[%.*f|%*d]\n", precision, 1.5, -3, 7); }

// Each is a kernel of its own, and so needs the translator.
template <int kValue>
void run_new_kernel() {
  int* number = pinned();
  set<kValue><<<1, 1>>>(number);
  REQUIRE(fetch(number) == kValue, "kernel %d did not run", kValue);
}

void takes_every_descriptor() {
  run_new_kernel<1>();
  FILE* own = tmpfile();
  int last = std::min<long>(sysconf(_SC_OPEN_MAX), 1000) - 100;
  for (int number = 3; number < last; number++) dup2(fileno(own), number);
  run_new_kernel<2>();
  for (int number = 3; number < last; number++)
    REQUIRE(lseek(number, 0, SEEK_END) == 0, "descriptor %d was closed or written to", number);
}

void closes_its_output() {
  int saved = dup(1);
  close(0), close(1);
  run_new_kernel<3>();
  REQUIRE(fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0, "a standard descriptor is taken");
  dup2(saved, 1);
}

void blocks_signals() {
  sigset_t all;
  sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, nullptr);
  set<4><<<1, 1>>>(nullptr);
  GIVES(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  pthread_sigmask(SIG_BLOCK, nullptr, &all);
  REQUIRE(sigismember(&all, SIGSEGV), "the mask has changed");
  CUDA(cudaDeviceReset());
}

void has_a_small_stack() {
  run_new_kernel<5>();
  pthread_attr_t small;
  pthread_t thread;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 128 << 10);
  pthread_create(&thread, &small, [](void*) -> void* { return run_new_kernel<5>(), nullptr; }, 0);
  pthread_join(thread, nullptr);
}

void frees_memory() {
  std::vector<void*> kept;
  for (size_t size = 4096; size <= 1 << 20; size *= 4) {
    std::vector<void*> all((48 << 20) / size);
    for (void*& each : all) {
      CUDA(cudaMalloc(&each, size));
      CUDA(cudaMemset(each, 1, size));
    }
    for (size_t at = 0; at < all.size(); at++)
      if (at % 32) CUDA(cudaFree(all[at]));
  }
  long pages;
  REQUIRE(fscanf(fopen("/proc/self/statm", "r"), "%*d %ld", &pages) == 1, "no statm");
  REQUIRE(pages * getpagesize() < 96 << 20, "%ld pages are resident", pages);
}

void forks() {
  run_new_kernel<6>();
  auto allocate = DRIVER(cuMemAlloc);
  if (CUdeviceptr address; !fork()) _exit(allocate(&address, 4));
  int status;
  wait(&status);
  REQUIRE(WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED, "the child's status is %#x", status);
  run_new_kernel<6>();
}

void blocks_launches() {
  setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  volatile int* number = pinned();
  cudaStream_t stream = new_stream();
  CUDA(cudaLaunchHostFunc(stream, [](void*) { usleep(100000); }, nullptr));
  set<7><<<1, 1, 0, stream>>>((int*)number);
  REQUIRE(*number == 7, "the launch has returned early");
}

#define NAMED(function) {#function, function}
int main(int, char** argv) {
  std::map<std::string, void (*)()> actions = {
      NAMED(takes_every_descriptor), NAMED(closes_its_output), NAMED(blocks_signals),
      NAMED(has_a_small_stack), NAMED(frees_memory), NAMED(forks), NAMED(blocks_launches),
      {"prints", [] { print<<<1, 1>>>(-1); }}};
  actions.at(argv[1])();
  return ok();
}
