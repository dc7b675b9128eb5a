// The rest of the driver API. Each call fails, and says so the first time.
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
OLD(cuCtxCreate) OLD(cuCtxDestroy) OLD(cuDeviceTotalMem) OLD(cuEventDestroy)
OLD(cuGraphAddDependencies) OLD(cuGraphAddKernelNode) OLD(cuGraphAddNode)
OLD(cuGraphExecKernelNodeSetParams) OLD(cuGraphExecUpdate) OLD(cuGraphGetEdges)
OLD(cuGraphInstantiate) OLD(cuGraphInstantiate_v2) OLD(cuGraphKernelNodeGetParams)
OLD(cuGraphKernelNodeSetParams) OLD(cuGraphNodeGetDependencies) OLD(cuGraphNodeGetDependentNodes)
OLD(cuGraphRemoveDependencies) OLD(cuGraphicsResourceGetMappedPointer)
OLD(cuGraphicsResourceSetMapFlags) OLD(cuIpcOpenMemHandle) OLD(cuLinkAddData) OLD(cuLinkAddFile)
OLD(cuLinkCreate) OLD(cuMemAlloc) OLD(cuMemAllocHost) OLD(cuMemAllocPitch) OLD(cuMemFree)
OLD(cuMemGetAddressRange) OLD(cuMemGetInfo) OLD(cuMemHostGetDevicePointer) OLD(cuMemHostRegister)
OLD(cuMemcpy2D) OLD(cuMemcpy2DAsync) OLD(cuMemcpy2DUnaligned) OLD(cuMemcpy3D) OLD(cuMemcpy3DAsync)
OLD(cuMemcpy3DBatchAsync) OLD(cuMemcpyAtoA) OLD(cuMemcpyAtoD) OLD(cuMemcpyAtoH)
OLD(cuMemcpyAtoHAsync) OLD(cuMemcpyBatchAsync) OLD(cuMemcpyDtoA) OLD(cuMemcpyDtoD)
OLD(cuMemcpyDtoDAsync) OLD(cuMemcpyDtoH) OLD(cuMemcpyDtoHAsync) OLD(cuMemcpyHtoA)
OLD(cuMemcpyHtoAAsync) OLD(cuMemcpyHtoD) OLD(cuMemcpyHtoDAsync) OLD(cuMemsetD16) OLD(cuMemsetD2D16)
OLD(cuMemsetD2D32) OLD(cuMemsetD2D8) OLD(cuMemsetD32) OLD(cuMemsetD8) OLD(cuModuleGetGlobal)
OLD(cuStreamBatchMemOp) OLD(cuStreamBeginCapture) OLD(cuStreamDestroy)
OLD(cuStreamUpdateCaptureDependencies) OLD(cuStreamWaitValue32) OLD(cuStreamWaitValue64)
OLD(cuStreamWriteValue32) OLD(cuStreamWriteValue64) OLD(cuTexRefGetAddress) OLD(cuTexRefSetAddress)
OLD(cuTexRefSetAddress2D) OLD(cuTexRefSetAddress2D_v2)

NO(cuArrayGetMemoryRequirements) NO(cuArrayGetPlane) NO(cuArrayGetSparseProperties)
NO(cuCheckpointProcessCheckpoint) NO(cuCheckpointProcessGetRestoreThreadId)
NO(cuCheckpointProcessGetState) NO(cuCheckpointProcessLock) NO(cuCheckpointProcessRestore)
NO(cuCheckpointProcessUnlock) NO(cuCoredumpGetAttribute) NO(cuCoredumpGetAttributeGlobal)
NO(cuCoredumpSetAttribute) NO(cuCoredumpSetAttributeGlobal) NO(cuCtxAttach) NO(cuCtxDetach)
NO(cuCtxDisablePeerAccess) NO(cuCtxEnablePeerAccess) NO(cuCtxFromGreenCtx) NO(cuCtxGetDevResource)
NO(cuCtxGetExecAffinity) NO(cuCtxGetSharedMemConfig) NO(cuCtxRecordEvent)
NO(cuCtxResetPersistingL2Cache) NO(cuCtxSetFlags) NO(cuCtxSetSharedMemConfig) NO(cuCtxWaitEvent)
NO(cuDestroyExternalMemory) NO(cuDestroyExternalSemaphore) NO(cuDevResourceGenerateDesc)
NO(cuDevSmResourceSplitByCount) NO(cuDeviceGetByPCIBusId) NO(cuDeviceGetDefaultMemPool)
NO(cuDeviceGetDevResource) NO(cuDeviceGetExecAffinitySupport) NO(cuDeviceGetGraphMemAttribute)
NO(cuDeviceGetHostAtomicCapabilities) NO(cuDeviceGetLuid) NO(cuDeviceGetMemPool)
NO(cuDeviceGetNvSciSyncAttributes) NO(cuDeviceGetP2PAtomicCapabilities) NO(cuDeviceGetP2PAttribute)
NO(cuDeviceGetProperties) NO(cuDeviceGetTexture1DLinearMaxWidth) NO(cuDeviceGraphMemTrim)
NO(cuDeviceRegisterAsyncNotification) NO(cuDeviceSetGraphMemAttribute) NO(cuDeviceSetMemPool)
NO(cuDeviceUnregisterAsyncNotification) NO(cuExternalMemoryGetMappedBuffer)
NO(cuExternalMemoryGetMappedMipmappedArray) NO(cuFlushGPUDirectRDMAWrites) NO(cuFuncIsLoaded)
NO(cuFuncLoad) NO(cuFuncSetBlockShape) NO(cuFuncSetSharedMemConfig) NO(cuFuncSetSharedSize)
NO(cuGraphAddBatchMemOpNode) NO(cuGraphAddChildGraphNode) NO(cuGraphAddDependencies_v2)
NO(cuGraphAddEmptyNode) NO(cuGraphAddEventRecordNode) NO(cuGraphAddEventWaitNode)
NO(cuGraphAddExternalSemaphoresSignalNode) NO(cuGraphAddExternalSemaphoresWaitNode)
NO(cuGraphAddHostNode) NO(cuGraphAddKernelNode_v2) NO(cuGraphAddMemAllocNode)
NO(cuGraphAddMemFreeNode) NO(cuGraphAddMemcpyNode) NO(cuGraphAddMemsetNode) NO(cuGraphAddNode_v2)
NO(cuGraphBatchMemOpNodeGetParams) NO(cuGraphBatchMemOpNodeSetParams)
NO(cuGraphChildGraphNodeGetGraph) NO(cuGraphClone) NO(cuGraphConditionalHandleCreate)
NO(cuGraphCreate) NO(cuGraphDebugDotPrint) NO(cuGraphDestroy) NO(cuGraphDestroyNode)
NO(cuGraphEventRecordNodeGetEvent) NO(cuGraphEventRecordNodeSetEvent)
NO(cuGraphEventWaitNodeGetEvent) NO(cuGraphEventWaitNodeSetEvent)
NO(cuGraphExecBatchMemOpNodeSetParams) NO(cuGraphExecChildGraphNodeSetParams) NO(cuGraphExecDestroy)
NO(cuGraphExecEventRecordNodeSetEvent) NO(cuGraphExecEventWaitNodeSetEvent)
NO(cuGraphExecExternalSemaphoresSignalNodeSetParams)
NO(cuGraphExecExternalSemaphoresWaitNodeSetParams) NO(cuGraphExecGetFlags)
NO(cuGraphExecHostNodeSetParams) NO(cuGraphExecKernelNodeSetParams_v2)
NO(cuGraphExecMemcpyNodeSetParams) NO(cuGraphExecMemsetNodeSetParams) NO(cuGraphExecNodeSetParams)
NO(cuGraphExecUpdate_v2) NO(cuGraphExternalSemaphoresSignalNodeGetParams)
NO(cuGraphExternalSemaphoresSignalNodeSetParams) NO(cuGraphExternalSemaphoresWaitNodeGetParams)
NO(cuGraphExternalSemaphoresWaitNodeSetParams) NO(cuGraphGetEdges_v2) NO(cuGraphGetNodes)
NO(cuGraphGetRootNodes) NO(cuGraphHostNodeGetParams) NO(cuGraphHostNodeSetParams)
NO(cuGraphInstantiateWithFlags) NO(cuGraphInstantiateWithParams) NO(cuGraphKernelNodeCopyAttributes)
NO(cuGraphKernelNodeGetAttribute) NO(cuGraphKernelNodeGetParams_v2)
NO(cuGraphKernelNodeSetAttribute) NO(cuGraphKernelNodeSetParams_v2) NO(cuGraphLaunch)
NO(cuGraphMemAllocNodeGetParams) NO(cuGraphMemFreeNodeGetParams) NO(cuGraphMemcpyNodeGetParams)
NO(cuGraphMemcpyNodeSetParams) NO(cuGraphMemsetNodeGetParams) NO(cuGraphMemsetNodeSetParams)
NO(cuGraphNodeFindInClone) NO(cuGraphNodeGetDependencies_v2) NO(cuGraphNodeGetDependentNodes_v2)
NO(cuGraphNodeGetEnabled) NO(cuGraphNodeGetType) NO(cuGraphNodeSetEnabled) NO(cuGraphNodeSetParams)
NO(cuGraphReleaseUserObject) NO(cuGraphRemoveDependencies_v2) NO(cuGraphRetainUserObject)
NO(cuGraphUpload) NO(cuGraphicsMapResources) NO(cuGraphicsResourceGetMappedMipmappedArray)
NO(cuGraphicsResourceGetMappedPointer_v2) NO(cuGraphicsResourceSetMapFlags_v2)
NO(cuGraphicsSubResourceGetMappedArray) NO(cuGraphicsUnmapResources)
NO(cuGraphicsUnregisterResource) NO(cuGreenCtxCreate) NO(cuGreenCtxDestroy)
NO(cuGreenCtxGetDevResource) NO(cuGreenCtxGetId) NO(cuGreenCtxRecordEvent)
NO(cuGreenCtxStreamCreate) NO(cuGreenCtxWaitEvent) NO(cuImportExternalMemory)
NO(cuImportExternalSemaphore) NO(cuIpcCloseMemHandle) NO(cuIpcGetEventHandle) NO(cuIpcGetMemHandle)
NO(cuIpcOpenEventHandle) NO(cuIpcOpenMemHandle_v2) NO(cuLaunch)
NO(cuLaunchCooperativeKernelMultiDevice) NO(cuLaunchGrid) NO(cuLaunchGridAsync)
NO(cuLibraryGetUnifiedFunction) NO(cuLogsCurrent) NO(cuLogsDumpToFile) NO(cuLogsDumpToMemory)
NO(cuLogsRegisterCallback) NO(cuLogsUnregisterCallback) NO(cuMemAddressFree) NO(cuMemAddressReserve)
NO(cuMemAllocFromPoolAsync) NO(cuMemBatchDecompressAsync) NO(cuMemCreate)
NO(cuMemDiscardAndPrefetchBatchAsync) NO(cuMemDiscardBatchAsync) NO(cuMemExportToShareableHandle)
NO(cuMemGetAccess) NO(cuMemGetAllocationGranularity) NO(cuMemGetAllocationPropertiesFromHandle)
NO(cuMemGetDefaultMemPool) NO(cuMemGetHandleForAddressRange) NO(cuMemGetMemPool)
NO(cuMemImportFromShareableHandle) NO(cuMemMap) NO(cuMemMapArrayAsync) NO(cuMemPoolCreate)
NO(cuMemPoolDestroy) NO(cuMemPoolExportPointer) NO(cuMemPoolExportToShareableHandle)
NO(cuMemPoolGetAccess) NO(cuMemPoolGetAttribute) NO(cuMemPoolImportFromShareableHandle)
NO(cuMemPoolImportPointer) NO(cuMemPoolSetAccess) NO(cuMemPoolSetAttribute) NO(cuMemPoolTrimTo)
NO(cuMemPrefetchBatchAsync) NO(cuMemRangeGetAttribute) NO(cuMemRangeGetAttributes) NO(cuMemRelease)
NO(cuMemRetainAllocationHandle) NO(cuMemSetAccess) NO(cuMemSetMemPool) NO(cuMemUnmap)
NO(cuMemcpy3DBatchAsync_v2) NO(cuMemcpy3DPeer) NO(cuMemcpy3DPeerAsync) NO(cuMemcpyAtoA_v2)
NO(cuMemcpyBatchAsync_v2) NO(cuMemcpyPeer) NO(cuMemcpyPeerAsync) NO(cuMipmappedArrayCreate)
NO(cuMipmappedArrayDestroy) NO(cuMipmappedArrayGetLevel) NO(cuMipmappedArrayGetMemoryRequirements)
NO(cuMipmappedArrayGetSparseProperties) NO(cuModuleGetSurfRef) NO(cuModuleGetTexRef)
NO(cuMulticastAddDevice) NO(cuMulticastBindAddr) NO(cuMulticastBindMem) NO(cuMulticastCreate)
NO(cuMulticastGetGranularity) NO(cuMulticastUnbind) NO(cuOccupancyAvailableDynamicSMemPerBlock)
NO(cuParamSetSize) NO(cuParamSetTexRef) NO(cuParamSetf) NO(cuParamSeti) NO(cuParamSetv)
NO(cuPointerSetAttribute) NO(cuSignalExternalSemaphoresAsync) NO(cuStreamBatchMemOp_v2)
NO(cuStreamBeginCaptureToGraph) NO(cuStreamBeginCapture_v2) NO(cuStreamCopyAttributes)
NO(cuStreamEndCapture) NO(cuStreamGetAttribute) NO(cuStreamSetAttribute)
NO(cuStreamUpdateCaptureDependencies_v2) NO(cuStreamWaitValue32_v2) NO(cuStreamWaitValue64_v2)
NO(cuStreamWriteValue32_v2) NO(cuStreamWriteValue64_v2) NO(cuSurfRefGetArray) NO(cuSurfRefSetArray)
NO(cuTensorMapEncodeIm2col) NO(cuTensorMapEncodeIm2colWide) NO(cuTexObjectGetResourceViewDesc)
NO(cuTexRefCreate) NO(cuTexRefDestroy) NO(cuTexRefGetAddressMode) NO(cuTexRefGetAddress_v2)
NO(cuTexRefGetArray) NO(cuTexRefGetBorderColor) NO(cuTexRefGetFilterMode) NO(cuTexRefGetFlags)
NO(cuTexRefGetFormat) NO(cuTexRefGetMaxAnisotropy) NO(cuTexRefGetMipmapFilterMode)
NO(cuTexRefGetMipmapLevelBias) NO(cuTexRefGetMipmapLevelClamp) NO(cuTexRefGetMipmappedArray)
NO(cuTexRefSetAddress2D_v3) NO(cuTexRefSetAddressMode) NO(cuTexRefSetAddress_v2)
NO(cuTexRefSetArray) NO(cuTexRefSetBorderColor) NO(cuTexRefSetFilterMode) NO(cuTexRefSetFlags)
NO(cuTexRefSetFormat) NO(cuTexRefSetMaxAnisotropy) NO(cuTexRefSetMipmapFilterMode)
NO(cuTexRefSetMipmapLevelBias) NO(cuTexRefSetMipmapLevelClamp) NO(cuTexRefSetMipmappedArray)
NO(cuUserObjectCreate) NO(cuUserObjectRelease) NO(cuUserObjectRetain)
NO(cuWaitExternalSemaphoresAsync)
// clang-format on

}  // namespace cubinkit
