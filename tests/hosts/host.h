// Shared by the programs that test the driver's calls. Expected codes are from the API's manual.
#pragma once
#include <cuda.h>

#include <atomic>
#include <thread>

#include "../programs/check.h"

#define GIVES(call, code)                                       \
  do {                                                          \
    int status = (call);                                        \
    REQUIRE(status == (code), #call " gave %d", status);        \
    cudaGetLastError();                                         \
  } while (0)

// A driver call, as the runtime finds it.
#define DRIVER(name) reinterpret_cast<decltype(&name)>(entry_point(#name))
inline void* entry_point(const char* name) {
  void* function;
  CUDA(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION, cudaEnableDefault));
  return function;
}

// Appends a decimal digit, so that the result shows the order.
__global__ void append(int* number, int digit) { *number = 10 * *number + digit; }

__global__ void wait_for(volatile int* flag) {
  while (!*flag) {
  }
}

template <class T = int>
T* pinned(size_t count = 1) {
  T* pointer;
  CUDA(cudaMallocHost(&pointer, count * sizeof(T)));
  return static_cast<T*>(memset(pointer, 0, count * sizeof(T)));
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream;
  CUDA(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event;
  CUDA(cudaEventCreateWithFlags(&event, flags));
  return event;
}

inline int fetch(const int* number) {
  int value;
  CUDA(cudaMemcpy(&value, number, sizeof value, cudaMemcpyDefault));
  return value;
}

// Holds a stream up until it is opened.
struct Gate {
  explicit Gate(cudaStream_t stream) { wait_for<<<1, 1, 0, stream>>>(flag); }
  void open() { *(volatile int*)flag = 1; }
  int* flag = pinned();
};
