// The rest of the driver API. Each call fails, and says so the first time.
#include <atomic>

#include "api.h"

namespace cubinkit {
namespace {

[[gnu::noinline]] Result not_supported(const char* name, std::atomic_flag& reported) {
  if (!reported.test_and_set()) report(std::string(name) + " is not supported");
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace

#define FAILS(symbol, version)               \
  ENTRY(symbol, version, void) {             \
    static std::atomic_flag reported;        \
    return not_supported(#symbol, reported); \
  }
#define NO(symbol) FAILS(symbol, 1)
// Earlier versions of calls. Libraries want to find them, even if they use none.
#define OLD(symbol) FAILS(symbol, 0)
// Twins for per-thread default streams. A lookup gives the call itself.
#define TWIN(symbol)                         \
  EXPORT Result symbol() {                   \
    static std::atomic_flag reported;        \
    return not_supported(#symbol, reported); \
  }

// clang-format off
OLD(cuArray3DCreate) OLD(cuArray3DGetDescriptor) OLD(cuArrayCreate) OLD(cuArrayGetDescriptor)
OLD(cuCtxCreate) OLD(cuCtxDestroy) OLD(cuDeviceTotalMem) OLD(cuGLCtxCreate) OLD(cuGLGetDevices)
OLD(cuGLMapBufferObject) OLD(cuGLMapBufferObjectAsync) OLD(cuGraphicsResourceGetMappedPointer)
OLD(cuGraphicsResourceSetMapFlags) OLD(cuMemAlloc) OLD(cuMemAllocHost) OLD(cuMemAllocPitch)
OLD(cuMemFree) OLD(cuMemGetAddressRange) OLD(cuMemGetInfo) OLD(cuMemHostGetDevicePointer)
OLD(cuMemcpy2D) OLD(cuMemcpy2DAsync) OLD(cuMemcpy2DUnaligned) OLD(cuMemcpy3D) OLD(cuMemcpy3DAsync)
OLD(cuMemcpy3DBatchAsync) OLD(cuMemcpyAtoA) OLD(cuMemcpyAtoD) OLD(cuMemcpyAtoH)
OLD(cuMemcpyAtoHAsync) OLD(cuMemcpyDtoA) OLD(cuMemcpyDtoD) OLD(cuMemcpyDtoDAsync) OLD(cuMemcpyDtoH)
OLD(cuMemcpyDtoHAsync) OLD(cuMemcpyHtoA) OLD(cuMemcpyHtoAAsync) OLD(cuMemcpyHtoD)
OLD(cuMemcpyHtoDAsync) OLD(cuMemsetD16) OLD(cuMemsetD2D16) OLD(cuMemsetD2D32) OLD(cuMemsetD2D8)
OLD(cuMemsetD32) OLD(cuMemsetD8) OLD(cuModuleGetGlobal) OLD(cuTexRefGetAddress)
OLD(cuTexRefSetAddress) OLD(cuTexRefSetAddress2D) OLD(cuTexRefSetAddress2D_v2) OLD(cuVDPAUCtxCreate)

TWIN(cuGLMapBufferObjectAsync_v2_ptsz) TWIN(cuGLMapBufferObject_v2_ptds)
TWIN(cuGetProcAddress_v2_ptsz) TWIN(cuGraphicsMapResources_ptsz) TWIN(cuGraphicsUnmapResources_ptsz)
TWIN(cuMemBatchDecompressAsync_ptsz) TWIN(cuMemDiscardAndPrefetchBatchAsync_ptsz)
TWIN(cuMemDiscardBatchAsync_ptsz) TWIN(cuMemMapArrayAsync_ptsz) TWIN(cuMemPrefetchBatchAsync_ptsz)
TWIN(cuMemcpy3DBatchAsync_v2_ptsz) TWIN(cuSignalExternalSemaphoresAsync_ptsz)
TWIN(cuWaitExternalSemaphoresAsync_ptsz)

NO(cuArrayGetMemoryRequirements) NO(cuArrayGetPlane) NO(cuArrayGetSparseProperties)
NO(cuCheckpointProcessCheckpoint) NO(cuCheckpointProcessGetRestoreThreadId)
NO(cuCheckpointProcessGetState) NO(cuCheckpointProcessLock) NO(cuCheckpointProcessRestore)
NO(cuCheckpointProcessUnlock) NO(cuCoredumpGetAttribute) NO(cuCoredumpGetAttributeGlobal)
NO(cuCoredumpSetAttribute) NO(cuCoredumpSetAttributeGlobal) NO(cuCtxAttach) NO(cuCtxDetach)
NO(cuCtxGetExecAffinity) NO(cuDestroyExternalMemory) NO(cuDestroyExternalSemaphore)
NO(cuDeviceGetHostAtomicCapabilities) NO(cuDeviceGetLuid) NO(cuDeviceGetNvSciSyncAttributes)
NO(cuDeviceGetP2PAtomicCapabilities) NO(cuDeviceRegisterAsyncNotification)
NO(cuDeviceUnregisterAsyncNotification) NO(cuEGLStreamConsumerAcquireFrame)
NO(cuEGLStreamConsumerConnect) NO(cuEGLStreamConsumerConnectWithFlags)
NO(cuEGLStreamConsumerDisconnect) NO(cuEGLStreamConsumerReleaseFrame) NO(cuEGLStreamProducerConnect)
NO(cuEGLStreamProducerDisconnect) NO(cuEGLStreamProducerPresentFrame)
NO(cuEGLStreamProducerReturnFrame) NO(cuEventCreateFromEGLSync) NO(cuExternalMemoryGetMappedBuffer)
NO(cuExternalMemoryGetMappedMipmappedArray) NO(cuFlushGPUDirectRDMAWrites) NO(cuFuncSetBlockShape)
NO(cuFuncSetSharedSize) NO(cuGLCtxCreate_v2) NO(cuGLGetDevices_v2) NO(cuGLInit)
NO(cuGLMapBufferObjectAsync_v2) NO(cuGLMapBufferObject_v2) NO(cuGLRegisterBufferObject)
NO(cuGLSetBufferObjectMapFlags) NO(cuGLUnmapBufferObject) NO(cuGLUnmapBufferObjectAsync)
NO(cuGLUnregisterBufferObject) NO(cuGraphAddExternalSemaphoresSignalNode)
NO(cuGraphAddExternalSemaphoresWaitNode) NO(cuGraphExecExternalSemaphoresSignalNodeSetParams)
NO(cuGraphExecExternalSemaphoresWaitNodeSetParams) NO(cuGraphExternalSemaphoresSignalNodeGetParams)
NO(cuGraphExternalSemaphoresSignalNodeSetParams) NO(cuGraphExternalSemaphoresWaitNodeGetParams)
NO(cuGraphExternalSemaphoresWaitNodeSetParams) NO(cuGraphicsEGLRegisterImage)
NO(cuGraphicsGLRegisterBuffer) NO(cuGraphicsGLRegisterImage) NO(cuGraphicsMapResources)
NO(cuGraphicsResourceGetMappedEglFrame) NO(cuGraphicsResourceGetMappedMipmappedArray)
NO(cuGraphicsResourceGetMappedPointer_v2) NO(cuGraphicsResourceSetMapFlags_v2)
NO(cuGraphicsSubResourceGetMappedArray) NO(cuGraphicsUnmapResources)
NO(cuGraphicsUnregisterResource) NO(cuGraphicsVDPAURegisterOutputSurface)
NO(cuGraphicsVDPAURegisterVideoSurface) NO(cuImportExternalMemory) NO(cuImportExternalSemaphore)
NO(cuLaunch) NO(cuLaunchCooperativeKernelMultiDevice) NO(cuLaunchGrid) NO(cuLaunchGridAsync)
NO(cuLibraryGetUnifiedFunction) NO(cuLogsCurrent) NO(cuLogsDumpToFile) NO(cuLogsDumpToMemory)
NO(cuMemBatchDecompressAsync) NO(cuMemDiscardAndPrefetchBatchAsync) NO(cuMemDiscardBatchAsync)
NO(cuMemGetHandleForAddressRange) NO(cuMemMapArrayAsync) NO(cuMemPrefetchBatchAsync)
NO(cuMemRangeGetAttribute) NO(cuMemRangeGetAttributes) NO(cuMemcpy3DBatchAsync_v2)

NO(cuMipmappedArrayGetMemoryRequirements) NO(cuMipmappedArrayGetSparseProperties) NO(cuParamSetSize)
NO(cuParamSetTexRef) NO(cuParamSetf) NO(cuParamSeti) NO(cuParamSetv) NO(cuProfilerInitialize)
NO(cuSignalExternalSemaphoresAsync) NO(cuVDPAUCtxCreate_v2) NO(cuVDPAUGetDevice)
NO(cuWaitExternalSemaphoresAsync)
// clang-format on

}  // namespace cubinkit
