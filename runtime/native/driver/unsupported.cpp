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

#define NO(symbol)                           \
  ENTRY(symbol, 0, void) {                   \
    static std::atomic_flag reported;        \
    return not_supported(#symbol, reported); \
  }

// Earlier versions of calls. Libraries want to find them by symbol, even if they use none.
#define OLD(symbol)                          \
  EXPORT Result symbol() {                   \
    static std::atomic_flag reported;        \
    return not_supported(#symbol, reported); \
  }

// clang-format off
OLD(cuArray3DCreate) OLD(cuArray3DGetDescriptor) OLD(cuArrayCreate) OLD(cuArrayGetDescriptor)
OLD(cuCtxCreate) OLD(cuCtxDestroy) OLD(cuDeviceTotalMem) OLD(cuGetProcAddress_v2_ptsz)
OLD(cuGraphicsMapResources_ptsz) OLD(cuGraphicsResourceGetMappedPointer)
OLD(cuGraphicsResourceSetMapFlags) OLD(cuGraphicsUnmapResources_ptsz) OLD(cuMemAlloc)
OLD(cuMemAllocHost) OLD(cuMemAllocPitch) OLD(cuMemBatchDecompressAsync_ptsz)
OLD(cuMemDiscardAndPrefetchBatchAsync_ptsz) OLD(cuMemDiscardBatchAsync_ptsz) OLD(cuMemFree)
OLD(cuMemGetAddressRange) OLD(cuMemGetInfo) OLD(cuMemHostGetDevicePointer)
OLD(cuMemMapArrayAsync_ptsz) OLD(cuMemPrefetchBatchAsync_ptsz) OLD(cuMemcpy2D) OLD(cuMemcpy2DAsync)
OLD(cuMemcpy2DUnaligned) OLD(cuMemcpy3D) OLD(cuMemcpy3DAsync) OLD(cuMemcpy3DBatchAsync)
OLD(cuMemcpy3DBatchAsync_v2_ptsz) OLD(cuMemcpyAtoA) OLD(cuMemcpyAtoD) OLD(cuMemcpyAtoH)
OLD(cuMemcpyAtoHAsync) OLD(cuMemcpyDtoA) OLD(cuMemcpyDtoD)
OLD(cuMemcpyDtoDAsync) OLD(cuMemcpyDtoH) OLD(cuMemcpyDtoHAsync) OLD(cuMemcpyHtoA)
OLD(cuMemcpyHtoAAsync) OLD(cuMemcpyHtoD) OLD(cuMemcpyHtoDAsync) OLD(cuMemsetD16) OLD(cuMemsetD2D16)
OLD(cuMemsetD2D32) OLD(cuMemsetD2D8) OLD(cuMemsetD32) OLD(cuMemsetD8) OLD(cuModuleGetGlobal)
OLD(cuSignalExternalSemaphoresAsync_ptsz) OLD(cuTexRefGetAddress) OLD(cuTexRefSetAddress)
OLD(cuTexRefSetAddress2D) OLD(cuTexRefSetAddress2D_v2) OLD(cuWaitExternalSemaphoresAsync_ptsz)

NO(cuArrayGetMemoryRequirements) NO(cuArrayGetPlane) NO(cuArrayGetSparseProperties)
NO(cuCheckpointProcessCheckpoint) NO(cuCheckpointProcessGetRestoreThreadId)
NO(cuCheckpointProcessGetState) NO(cuCheckpointProcessLock) NO(cuCheckpointProcessRestore)
NO(cuCheckpointProcessUnlock) NO(cuCoredumpGetAttribute) NO(cuCoredumpGetAttributeGlobal)
NO(cuCoredumpSetAttribute) NO(cuCoredumpSetAttributeGlobal) NO(cuCtxAttach) NO(cuCtxDetach)
NO(cuCtxFromGreenCtx) NO(cuCtxGetDevResource) NO(cuCtxGetExecAffinity) NO(cuCtxRecordEvent)
NO(cuCtxWaitEvent) NO(cuDestroyExternalMemory) NO(cuDestroyExternalSemaphore)
NO(cuDevResourceGenerateDesc) NO(cuDevSmResourceSplitByCount) NO(cuDeviceGetDevResource)
NO(cuDeviceGetExecAffinitySupport) NO(cuDeviceGetGraphMemAttribute)
NO(cuDeviceGetHostAtomicCapabilities) NO(cuDeviceGetLuid) NO(cuDeviceGetNvSciSyncAttributes)
NO(cuDeviceGetP2PAtomicCapabilities) NO(cuDeviceGraphMemTrim) NO(cuDeviceRegisterAsyncNotification)
NO(cuDeviceSetGraphMemAttribute) NO(cuDeviceUnregisterAsyncNotification)
NO(cuExternalMemoryGetMappedBuffer) NO(cuExternalMemoryGetMappedMipmappedArray)
NO(cuFlushGPUDirectRDMAWrites) NO(cuFuncSetBlockShape) NO(cuFuncSetSharedSize)
NO(cuGraphAddExternalSemaphoresSignalNode) NO(cuGraphAddExternalSemaphoresWaitNode)
NO(cuGraphConditionalHandleCreate) NO(cuGraphExecExternalSemaphoresSignalNodeSetParams)
NO(cuGraphExecExternalSemaphoresWaitNodeSetParams) NO(cuGraphExternalSemaphoresSignalNodeGetParams)
NO(cuGraphExternalSemaphoresSignalNodeSetParams) NO(cuGraphExternalSemaphoresWaitNodeGetParams)
NO(cuGraphExternalSemaphoresWaitNodeSetParams) NO(cuGraphicsMapResources)
NO(cuGraphicsResourceGetMappedMipmappedArray) NO(cuGraphicsResourceGetMappedPointer_v2)
NO(cuGraphicsResourceSetMapFlags_v2) NO(cuGraphicsSubResourceGetMappedArray)
NO(cuGraphicsUnmapResources) NO(cuGraphicsUnregisterResource) NO(cuGreenCtxCreate)
NO(cuGreenCtxDestroy) NO(cuGreenCtxGetDevResource) NO(cuGreenCtxGetId) NO(cuGreenCtxRecordEvent)
NO(cuGreenCtxStreamCreate) NO(cuGreenCtxWaitEvent) NO(cuImportExternalMemory)
NO(cuImportExternalSemaphore) NO(cuLaunch) NO(cuLaunchCooperativeKernelMultiDevice) NO(cuLaunchGrid)
NO(cuLaunchGridAsync) NO(cuLibraryGetUnifiedFunction) NO(cuLogsCurrent) NO(cuLogsDumpToFile)
NO(cuLogsDumpToMemory) NO(cuMemBatchDecompressAsync) NO(cuMemDiscardAndPrefetchBatchAsync)
NO(cuMemDiscardBatchAsync) NO(cuMemGetHandleForAddressRange) NO(cuMemMapArrayAsync)
NO(cuMemPrefetchBatchAsync) NO(cuMemRangeGetAttribute) NO(cuMemRangeGetAttributes)
NO(cuMemcpy3DBatchAsync_v2) NO(cuMipmappedArrayCreate) NO(cuMipmappedArrayDestroy)
NO(cuMipmappedArrayGetLevel) NO(cuMipmappedArrayGetMemoryRequirements)
NO(cuMipmappedArrayGetSparseProperties) NO(cuModuleGetSurfRef) NO(cuModuleGetTexRef)
NO(cuMulticastAddDevice) NO(cuMulticastBindAddr) NO(cuMulticastBindMem) NO(cuMulticastCreate)
NO(cuMulticastGetGranularity) NO(cuMulticastUnbind) NO(cuParamSetSize) NO(cuParamSetTexRef)
NO(cuParamSetf) NO(cuParamSeti) NO(cuParamSetv) NO(cuSignalExternalSemaphoresAsync)
NO(cuSurfRefGetArray) NO(cuSurfRefSetArray) NO(cuTensorMapEncodeIm2col)
NO(cuTensorMapEncodeIm2colWide) NO(cuTexObjectGetResourceViewDesc) NO(cuTexRefCreate)
NO(cuTexRefDestroy) NO(cuTexRefGetAddressMode) NO(cuTexRefGetAddress_v2) NO(cuTexRefGetArray)
NO(cuTexRefGetBorderColor) NO(cuTexRefGetFilterMode) NO(cuTexRefGetFlags) NO(cuTexRefGetFormat)
NO(cuTexRefGetMaxAnisotropy) NO(cuTexRefGetMipmapFilterMode) NO(cuTexRefGetMipmapLevelBias)
NO(cuTexRefGetMipmapLevelClamp) NO(cuTexRefGetMipmappedArray) NO(cuTexRefSetAddress2D_v3)
NO(cuTexRefSetAddressMode) NO(cuTexRefSetAddress_v2) NO(cuTexRefSetArray) NO(cuTexRefSetBorderColor)
NO(cuTexRefSetFilterMode) NO(cuTexRefSetFlags) NO(cuTexRefSetFormat) NO(cuTexRefSetMaxAnisotropy)
NO(cuTexRefSetMipmapFilterMode) NO(cuTexRefSetMipmapLevelBias) NO(cuTexRefSetMipmapLevelClamp)
NO(cuTexRefSetMipmappedArray) NO(cuWaitExternalSemaphoresAsync)
// clang-format on

}  // namespace cubinkit
