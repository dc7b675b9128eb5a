// Each way to wait reports a refused kernel once. It is built without PTX.
#include "host.h"

__global__ void refused() { asm volatile("pmevent 1;"); }
constexpr int kRefused = cudaErrorNoKernelImageForDevice;

void refuse_in(cudaStream_t stream) {
  refused<<<1, 1, 0, stream>>>();
  GIVES(cudaGetLastError(), kRefused);
}

#define REPORTS_ONCE(stream, wait) \
  refuse_in(stream);               \
  GIVES(wait, kRefused);           \
  CUDA(wait)

int main(int count, char** argv) {
  cudaStream_t one = new_stream(), other = new_stream(), apart = new_stream(cudaStreamNonBlocking);
  cudaEvent_t event = new_event();
  int *number = pinned(), copy;
  if (count > 1) return refuse_in(one), printf("%d\n", cudaDeviceSynchronize()), atoi(argv[1]);

  REPORTS_ONCE(one, cudaDeviceSynchronize());
  REPORTS_ONCE(one, cudaStreamSynchronize(one));
  REPORTS_ONCE(apart, cudaStreamQuery(apart));
  REPORTS_ONCE(one, cudaMemcpy(&copy, number, 4, cudaMemcpyDefault));
  REPORTS_ONCE(one, (cudaEventRecord(event, one), cudaEventSynchronize(event)));
  REPORTS_ONCE(one, (cudaEventRecord(event, one), cudaStreamWaitEvent(apart, event),
                     cudaStreamSynchronize(apart)));

  // A wait that does not cover the kernel leaves the report to one that does.
  CUDA(cudaEventRecord(event, one));
  refuse_in(one);
  CUDA(cudaStreamSynchronize(other));
  CUDA(cudaEventSynchronize(event));
  GIVES(cudaStreamSynchronize(one), kRefused);

  cudaGraph_t graph;
  CUDA(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
  refuse_in(one);
  GIVES(cudaStreamEndCapture(one, &graph), cudaErrorStreamCaptureInvalidated);
  GIVES(cudaDeviceSynchronize(), kRefused);

  append<<<1, 1, 0, one>>>(number, 3);
  REQUIRE(fetch(number) == 3, "the context is spoilt");
  return ok();
}
