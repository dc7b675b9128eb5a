// Graphs: captured and built, replayed and updated.
#include "host.h"

cudaStream_t stream, side;

int replay(cudaGraphExec_t executable, int* number, int times = 1) {
  *number = 0;
  while (times--) CUDA(cudaGraphLaunch(executable, times % 2 ? side : stream));
  CUDA(cudaDeviceSynchronize());
  return *number;
}

template <class F>
cudaGraph_t captured(F issue) {
  cudaGraph_t graph;
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  issue();
  CUDA(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instantiated(cudaGraph_t graph, int flags = 0) {
  cudaGraphExec_t executable;
  CUDA(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

void follow(cudaStream_t follower, cudaStream_t leader) {
  auto event = new_event();
  CUDA(cudaEventRecord(event, leader));
  CUDA(cudaStreamWaitEvent(follower, event));
}

void capture_and_update() {
  int* number = pinned();
  auto forked = [&](int digit) {
    return captured([&] {
      append<<<1, 1, 0, stream>>>(number, digit);
      follow(side, stream);
      append<<<1, 1, 0, side>>>(number, 2);
      follow(stream, side);
      CUDA(cudaLaunchHostFunc(stream, [](void* it) { *(int*)it += 1; }, number));
    });
  };
  auto graph = forked(1);
  size_t nodes, edges;
  CUDA(cudaGraphGetNodes(graph, nullptr, &nodes));
  CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  REQUIRE(nodes == 3 && edges >= 2 && *number == 0, "");
  auto executable = instantiated(graph);
  CUDA(cudaGraphDestroy(graph));
  REQUIRE(replay(executable, number, 3) == 131313, "%d", *number);
  cudaGraphExecUpdateResultInfo report;
  CUDA(cudaGraphExecUpdate(executable, forked(7), &report));
  auto shorter = captured([&] { append<<<1, 1, 0, stream>>>(number, 5); });
  GIVES(cudaGraphExecUpdate(executable, shorter, &report), cudaErrorGraphExecUpdateFailure);
  REQUIRE(report.result == cudaGraphExecUpdateErrorTopologyChanged, "");
  REQUIRE(replay(executable, number) == 73, "%d", *number);
}

void construction() {
  int *number = pinned(), digit = 3;
  Buffer<int> data(1);
  cudaGraph_t graph, copy;
  cudaGraphNode_t fill, kernel, child, back, twin;
  void* values[] = {&data.pointer, &digit};
  cudaKernelNodeParams launch = {(void*)append, 1, 1, 0, values};
  cudaMemsetParams four = {data, 0, 4, 4, 1, 1};
  auto inner = captured([&] { append<<<1, 1, 0, stream>>>(data, 8); });
  // The nodes are made in the opposite of their order.
  CUDA(cudaGraphCreate(&graph, 0));
  CUDA(cudaGraphAddMemcpyNode1D(&back, graph, nullptr, 0, number, data, 4, cudaMemcpyDefault));
  CUDA(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, inner));
  CUDA(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  CUDA(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &four));
  cudaGraphNode_t chain[] = {fill, kernel, child, back};
  CUDA(cudaGraphAddDependencies(graph, chain, chain + 1, nullptr, 3));
  CUDA(cudaGraphDestroy(inner));
  digit = 6;
  auto executable = instantiated(graph);
  REQUIRE(replay(executable, number, 2) == 438, "%d", *number);
  CUDA(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  REQUIRE(replay(executable, number) == 468, "%d", *number);
  CUDA(cudaGraphNodeSetEnabled(executable, kernel, false));
  REQUIRE(replay(executable, number) == 48, "%d", *number);

  CUDA(cudaGraphClone(&copy, graph));
  CUDA(cudaGraphNodeFindInClone(&twin, kernel, copy));
  CUDA(cudaGraphKernelNodeSetParams(twin, &launch));
  CUDA(cudaGraphKernelNodeGetParams(kernel, &launch));
  REQUIRE(launch.func == append && *(int*)launch.kernelParams[1] == 3, "");
  REQUIRE(replay(instantiated(copy), number) == 468, "%d", *number);
  CUDA(cudaGraphAddDependencies(graph, &back, &fill, nullptr, 1));
  GIVES(cudaGraphInstantiate(&executable, graph), cudaErrorInvalidValue);
}

void memory_nodes() {
  int *number = pinned(), *inside, *kept;
  auto graph = captured([&] {
    for (int** each : {&inside, &kept}) CUDA(cudaMallocAsync(each, 4, stream));
    CUDA(cudaMemsetAsync(inside, 0, 4, stream));
    append<<<1, 1, 0, stream>>>(inside, 5);
    CUDA(cudaMemcpyAsync(kept, inside, 4, cudaMemcpyDefault, stream));
    CUDA(cudaFreeAsync(inside, stream));
  });
  auto executable = instantiated(graph);
  replay(executable, number);
  GIVES(cudaGraphLaunch(executable, stream), cudaErrorInvalidValue);
  CUDA(cudaFree(kept));
  replay(executable, number);
  CUDA(cudaGraphExecDestroy(executable));
  CUDA(cudaGraphDestroy(graph));
  REQUIRE(fetch(kept) == 5, "");
  CUDA(cudaFree(kept));
}

template <class F>
void spoils(F issue, cudaError_t error, cudaError_t end = cudaErrorStreamCaptureInvalidated) {
  cudaGraph_t graph;
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  GIVES(issue(), error);
  GIVES(cudaStreamEndCapture(stream, &graph), end);
  CUDA(cudaStreamSynchronize(stream));
}

void forbidden_in_a_capture() {
  int *number = pinned(), *pointer;
  spoils([] { return cudaStreamSynchronize(stream); }, cudaErrorStreamCaptureUnsupported);
  spoils([] { return cudaDeviceSynchronize(); }, cudaErrorStreamCaptureUnsupported);
  spoils([&] { return cudaMalloc(&pointer, 4); }, cudaErrorStreamCaptureUnsupported);
  spoils([&] { return cudaMemset(number, 0, 4); }, cudaErrorStreamCaptureImplicit);
  spoils([&] { return follow(side, stream), cudaMemsetAsync(number, 0, 4, side); }, cudaSuccess,
         cudaErrorStreamCaptureUnjoined);
  GIVES(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
}

void objects_live_as_long_as_graphs() {
  static std::atomic<bool> gone;
  cudaUserObject_t object;
  auto graph = captured([] {});
  CUDA(cudaUserObjectCreate(&object, &gone, [](void*) { gone = true; }, 1,
                            cudaUserObjectNoDestructorSync));
  CUDA(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  auto executable = instantiated(graph);
  CUDA(cudaGraphDestroy(graph));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  REQUIRE(!gone, "");
  CUDA(cudaGraphExecDestroy(executable));
  while (!gone) std::this_thread::yield();
}

int main() {
  stream = new_stream(), side = new_stream();
  capture_and_update(), construction(), memory_nodes(), forbidden_in_a_capture();
  objects_live_as_long_as_graphs();
  return ok();
}
