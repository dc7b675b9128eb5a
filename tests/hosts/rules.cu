// What cuda.h says that calls reject, wait for and report.
#include <unistd.h>

#include "host.h"

#define REJECTS(call) GIVES(call, CUDA_ERROR_INVALID_VALUE)
__managed__ int managed_variable;
__device__ int plain_variable;
char *device, *managed;
cudaStream_t stream;

void lookups() {
  void* found;
  CUdriverProcAddressQueryResult outcome;
  auto look_up = DRIVER(cuGetProcAddress);
  REJECTS(look_up("cuInit", &found, 99000, 0, &outcome));
  GIVES(look_up("cuMemAllocAsync", &found, 10000, 0, &outcome), 0);
  REQUIRE(!found && outcome == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, "%d", outcome);
  GIVES(look_up("cuMemcpyBatchAsync", &found, 12080, 0, &outcome), 0);
  REQUIRE(found, "no batch copy of 12.8");
  const char* name;
  GIVES(DRIVER(cuGetErrorName)(CUDA_ERROR_ILLEGAL_INSTRUCTION, &name), 0);
  REQUIRE(!strcmp(name, "CUDA_ERROR_ILLEGAL_INSTRUCTION"), "%s", name);
}

void waits() {
  int *from = pinned(), *to = pinned();
  *from = 5;
  CUDA(cudaLaunchHostFunc(stream, [](void*) { usleep(50000); }, nullptr));
  CUDA(cudaMemcpyAsync(to, from, 4, cudaMemcpyHostToHost, stream));
  REQUIRE(*(volatile int*)to == 5, "a copy within the host is not complete");

  // These must not wait, or they would wait for ever.
  void* pooled;
  CUDA(cudaMallocAsync(&pooled, 4, stream));
  CUDA(cudaMemcpyToSymbol(plain_variable, from, 4));
  Gate gate(0);
  CUDA(cudaFree(pooled));
  CUDA(cudaMemcpyToSymbol(plain_variable, device, 4, 0, cudaMemcpyDeviceToDevice));
  CUDA(cudaMemset(device, 0, 4));
  gate.open();
}

void hints() {
  CUdeviceptr start = CUdeviceptr(managed), pitched;
  CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, nowhere = {here.type, 9};
  size_t pitch;
  REJECTS(DRIVER(cuMemAllocPitch)(&pitched, &pitch, 64, 4, 3));
  GIVES(DRIVER(cuMemPrefetchAsync)(start, 4096, nowhere, 0, stream), CUDA_ERROR_INVALID_DEVICE);
  REJECTS(DRIVER(cuMemPrefetchAsync)(start, 4096, here, 1, stream));
  GIVES(DRIVER(cuMemPrefetchAsync)(CUdeviceptr(&managed_variable), 4, here, 0, stream), 0);
  REJECTS(DRIVER(cuMemAdvise)(start, 4096, CUmem_advise(7), here));
  REJECTS(DRIVER(cuStreamAttachMemAsync)(stream, start, 4096, CU_MEM_ATTACH_SINGLE));
  REJECTS(DRIVER(cuStreamAttachMemAsync)(0, start, 0, CU_MEM_ATTACH_SINGLE));
  REJECTS(DRIVER(cuStreamWriteValue32)(stream, start, 1, 0));
  REJECTS(DRIVER(cuMemHostRegister)((void*)4096, 4096, 0));
}

void pointers() {
  cudaPointerAttributes it;
  void* plain;
  CUDA(cudaGetSymbolAddress(&plain, plain_variable));
  CUDA(cudaPointerGetAttributes(&it, &managed_variable));
  REQUIRE(it.type == cudaMemoryTypeManaged && it.hostPointer == &managed_variable, "%d", it.type);
  CUDA(cudaPointerGetAttributes(&it, plain));
  REQUIRE(it.type == cudaMemoryTypeDevice && !it.hostPointer, "%d", it.type);
  auto ask = DRIVER(cuPointerGetAttribute);
  uint64_t answer = 0;
  REJECTS(ask(&answer, CU_POINTER_ATTRIBUTE_HOST_POINTER, CUdeviceptr(device)));
  GIVES(ask(&answer, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, CUdeviceptr(device)), 0);
  REQUIRE(answer == 0, "%lu", answer);
}

void copies_and_textures() {
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = CUdeviceptr(managed), copy.dstDevice = CUdeviceptr(device);
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = 512, copy.Height = 2;
  GIVES(DRIVER(cuMemcpy2D)(&copy), 0);
  copy.srcXInBytes = 256;
  REJECTS(DRIVER(cuMemcpy2D)(&copy));

  CUarray array;
  for (CUDA_ARRAY3D_DESCRIPTOR shape : {
           CUDA_ARRAY3D_DESCRIPTOR{1, 1, 100000, CU_AD_FORMAT_FLOAT, 1, 0},
           {4, 4, 12, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP},
           {4, 4, 4, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_TEXTURE_GATHER},
           {4, 0, 3000, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED}})
    REJECTS(DRIVER(cuArray3DCreate)(&array, &shape));

  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR};
  CUDA_TEXTURE_DESC sampler = {};
  CUtexObject texture;
  for (void* start : {(void*)(device + 4), aligned_alloc(4096, 4096)}) {
    resource.res.linear = {CUdeviceptr(start), CU_AD_FORMAT_FLOAT, 1, 1024};
    REJECTS(DRIVER(cuTexObjectCreate)(&texture, &resource, &sampler, nullptr));
  }
  resource.resType = CU_RESOURCE_TYPE_PITCH2D;
  resource.res.pitch2D = {CUdeviceptr(device), CU_AD_FORMAT_FLOAT, 1, 5, 5, 20};
  REJECTS(DRIVER(cuTexObjectCreate)(&texture, &resource, &sampler, nullptr));
}

void events_and_launches() {
  cudaEvent_t event = new_event();
  REJECTS(DRIVER(cuEventRecordWithFlags)(event, stream, CU_EVENT_RECORD_EXTERNAL));
  REJECTS(DRIVER(cuStreamWaitEvent)(stream, event, CU_EVENT_WAIT_EXTERNAL));
  cudaLaunchAttribute attribute = {cudaLaunchAttributeID(9999)};
  cudaLaunchConfig_t config = {1, 1, 0, stream, &attribute, 1};
  GIVES(cudaLaunchKernelEx(&config, append, (int*)device, 1), cudaErrorInvalidValue);
  auto record = DRIVER(cuEventRecord);
  auto destroy = DRIVER(cuCtxDestroy);
  CUcontext other;
  REJECTS(DRIVER(cuCtxCreate)(&other, nullptr, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0));
  GIVES(DRIVER(cuCtxCreate)(&other, nullptr, 0, 0), 0);
  GIVES(record(event, 0), CUDA_ERROR_INVALID_HANDLE);
  GIVES(destroy(other), 0);
}

// Two streams work side by side, and are joined. `own_first` only changes the order of the calls.
cudaGraph_t diamond(int* numbers, int digit, bool own_first, size_t rows = 2) {
  cudaStream_t side = new_stream();
  cudaEvent_t event = new_event();
  cudaGraph_t graph;
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event);
  for (bool own : {own_first, !own_first})
    if (own) append<<<1, 1, 0, stream>>>(numbers, digit);
    else cudaMemset2DAsync(device, 512, 0, 16, rows, side);
  cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event);
  append<<<1, 1, 0, stream>>>(numbers, 9);
  CUDA(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void graphs() {
  int* number = pinned();
  cudaGraphExec_t executable, second;
  cudaGraphExecUpdateResultInfo report;
  CUDA(cudaGraphInstantiate(&executable, diamond(number, 1, true)));
  CUDA(cudaGraphExecUpdate(executable, diamond(number, 2, false), &report));
  GIVES(cudaGraphExecUpdate(executable, diamond(number, 3, true, 3), &report), cudaErrorGraphExecUpdateFailure);
  REQUIRE(report.result == cudaGraphExecUpdateErrorParametersChanged, "%d", report.result);
  CUDA(cudaGraphLaunch(executable, stream));
  REQUIRE(fetch(number) == 29, "%d", *number);

  cudaGraph_t graph;
  cudaGraphNode_t allocation, release;
  cudaMemAllocNodeParams wanted = {};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location.type = cudaMemLocationTypeDevice, wanted.bytesize = 4;
  CUDA(cudaGraphCreate(&graph, 0));
  CUDA(cudaGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &wanted));
  CUDA(cudaGraphAddMemFreeNode(&release, graph, &allocation, 1, wanted.dptr));
  REJECTS(cudaGraphAddMemFreeNode(&release, graph, &allocation, 1, wanted.dptr));
  CUDA(cudaGraphInstantiate(&executable, graph));
  REJECTS(cudaGraphInstantiate(&second, graph));
  CUDA(cudaGraphExecDestroy(executable));
  CUDA(cudaGraphInstantiate(&second, graph));
}

int main() {
  CUDA(cudaMalloc(&device, 1 << 16));
  CUDA(cudaMallocManaged(&managed, 1 << 16));
  stream = new_stream();
  lookups(), waits(), hints(), pointers(), copies_and_textures(), events_and_launches(), graphs();
  return ok();
}
