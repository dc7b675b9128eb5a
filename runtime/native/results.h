// The driver API's CUresult.
#pragma once

namespace cubinkit {

// Value, name and description.
#define CUBINKIT_RESULTS(X)                                                               \
  X(0, SUCCESS, "no error")                                                               \
  X(1, ERROR_INVALID_VALUE, "invalid argument")                                           \
  X(2, ERROR_OUT_OF_MEMORY, "out of memory")                                              \
  X(3, ERROR_NOT_INITIALIZED, "the driver is not initialized")                            \
  X(4, ERROR_DEINITIALIZED, "the driver is shutting down")                                \
  X(5, ERROR_PROFILER_DISABLED, "the profiler is disabled")                               \
  X(6, ERROR_PROFILER_NOT_INITIALIZED, "the profiler is not initialized")                 \
  X(7, ERROR_PROFILER_ALREADY_STARTED, "the profiler has started already")                \
  X(8, ERROR_PROFILER_ALREADY_STOPPED, "the profiler has stopped already")                \
  X(34, ERROR_STUB_LIBRARY, "the driver is a stub")                                       \
  X(36, ERROR_CALL_REQUIRES_NEWER_DRIVER, "the call needs a newer driver")                \
  X(46, ERROR_DEVICE_UNAVAILABLE, "the device is not available")                          \
  X(100, ERROR_NO_DEVICE, "no device is visible")                                         \
  X(101, ERROR_INVALID_DEVICE, "no such device")                                          \
  X(102, ERROR_DEVICE_NOT_LICENSED, "the device has no licence")                          \
  X(200, ERROR_INVALID_IMAGE, "the device code is damaged")                               \
  X(201, ERROR_INVALID_CONTEXT, "invalid context")                                        \
  X(202, ERROR_CONTEXT_ALREADY_CURRENT, "the context is current already")                 \
  X(205, ERROR_MAP_FAILED, "the memory cannot be mapped")                                 \
  X(206, ERROR_UNMAP_FAILED, "the memory cannot be unmapped")                             \
  X(207, ERROR_ARRAY_IS_MAPPED, "the array is mapped")                                    \
  X(208, ERROR_ALREADY_MAPPED, "the resource is mapped already")                          \
  X(209, ERROR_NO_BINARY_FOR_GPU, "no kernel image can run on the device")                \
  X(210, ERROR_ALREADY_ACQUIRED, "the resource is acquired already")                      \
  X(211, ERROR_NOT_MAPPED, "the resource is not mapped")                                  \
  X(212, ERROR_NOT_MAPPED_AS_ARRAY, "the resource is not mapped as an array")             \
  X(213, ERROR_NOT_MAPPED_AS_POINTER, "the resource is not mapped as a pointer")          \
  X(214, ERROR_ECC_UNCORRECTABLE, "a memory error cannot be corrected")                   \
  X(215, ERROR_UNSUPPORTED_LIMIT, "unsupported limit")                                    \
  X(216, ERROR_CONTEXT_ALREADY_IN_USE, "another thread has the context")                  \
  X(217, ERROR_PEER_ACCESS_UNSUPPORTED, "a device is not its own peer")                   \
  X(218, ERROR_INVALID_PTX, "the PTX is not valid")                                       \
  X(219, ERROR_INVALID_GRAPHICS_CONTEXT, "invalid graphics context")                      \
  X(220, ERROR_NVLINK_UNCORRECTABLE, "a link error cannot be corrected")                  \
  X(221, ERROR_JIT_COMPILER_NOT_FOUND, "the translator is not available")                 \
  X(222, ERROR_UNSUPPORTED_PTX_VERSION, "unsupported version of PTX")                     \
  X(223, ERROR_JIT_COMPILATION_DISABLED, "compiling PTX is disabled")                     \
  X(224, ERROR_UNSUPPORTED_EXEC_AFFINITY, "unsupported execution affinity")               \
  X(225, ERROR_UNSUPPORTED_DEVSIDE_SYNC, "a kernel cannot synchronize the device")        \
  X(226, ERROR_CONTAINED, "the device has contained an error")                            \
  X(300, ERROR_INVALID_SOURCE, "the source is not valid")                                 \
  X(301, ERROR_FILE_NOT_FOUND, "file not found")                                          \
  X(302, ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, "a shared object lacks a symbol")          \
  X(303, ERROR_SHARED_OBJECT_INIT_FAILED, "a shared object cannot be initialized")        \
  X(304, ERROR_OPERATING_SYSTEM, "a system call failed")                                  \
  X(400, ERROR_INVALID_HANDLE, "invalid handle")                                          \
  X(401, ERROR_ILLEGAL_STATE, "the object is in the wrong state")                         \
  X(402, ERROR_LOSSY_QUERY, "the answer would leave out edge data")                       \
  X(500, ERROR_NOT_FOUND, "named symbol not found")                                       \
  X(600, ERROR_NOT_READY, "the work has not finished")                                    \
  X(700, ERROR_ILLEGAL_ADDRESS, "a kernel accessed an illegal address")                   \
  X(701, ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources")            \
  X(702, ERROR_LAUNCH_TIMEOUT, "a kernel ran for too long")                               \
  X(703, ERROR_LAUNCH_INCOMPATIBLE_TEXTURING, "incompatible texturing mode")              \
  X(704, ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is enabled already")             \
  X(705, ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled")                     \
  X(708, ERROR_PRIMARY_CONTEXT_ACTIVE, "the primary context is active")                   \
  X(709, ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed")                          \
  X(710, ERROR_ASSERT, "an assertion failed in a kernel")                                 \
  X(711, ERROR_TOO_MANY_PEERS, "too many peers")                                          \
  X(712, ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is registered already")        \
  X(713, ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered")                \
  X(714, ERROR_HARDWARE_STACK_ERROR, "a kernel overflowed its stack")                     \
  X(715, ERROR_ILLEGAL_INSTRUCTION, "a kernel reached an illegal instruction")            \
  X(716, ERROR_MISALIGNED_ADDRESS, "a kernel accessed a misaligned address")              \
  X(717, ERROR_INVALID_ADDRESS_SPACE, "a kernel used the wrong address space")            \
  X(718, ERROR_INVALID_PC, "a kernel jumped to an invalid address")                       \
  X(719, ERROR_LAUNCH_FAILED, "a kernel failed")                                          \
  X(720, ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks to run at once")            \
  X(721, ERROR_TENSOR_MEMORY_LEAK, "a kernel did not free its tensor memory")             \
  X(800, ERROR_NOT_PERMITTED, "operation not permitted")                                  \
  X(801, ERROR_NOT_SUPPORTED, "operation not supported")                                  \
  X(802, ERROR_SYSTEM_NOT_READY, "the system is not ready")                               \
  X(803, ERROR_SYSTEM_DRIVER_MISMATCH, "the drivers' versions differ")                    \
  X(804, ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "the device has no forward compatibility") \
  X(805, ERROR_MPS_CONNECTION_FAILED, "MPS cannot be reached")                            \
  X(806, ERROR_MPS_RPC_FAILURE, "a call to MPS has failed")                               \
  X(807, ERROR_MPS_SERVER_NOT_READY, "MPS is not ready")                                  \
  X(808, ERROR_MPS_MAX_CLIENTS_REACHED, "MPS has too many clients")                       \
  X(809, ERROR_MPS_MAX_CONNECTIONS_REACHED, "MPS has too many connections")               \
  X(810, ERROR_MPS_CLIENT_TERMINATED, "MPS has ended this client")                        \
  X(811, ERROR_CDP_NOT_SUPPORTED, "dynamic parallelism is not supported")                 \
  X(812, ERROR_CDP_VERSION_MISMATCH, "versions of dynamic parallelism are mixed")         \
  X(900, ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing")   \
  X(901, ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the capture")     \
  X(902, ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged")                     \
  X(903, ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin in this stream")      \
  X(904, ERROR_STREAM_CAPTURE_UNJOINED, "a stream of the capture was not joined")         \
  X(905, ERROR_STREAM_CAPTURE_ISOLATION, "a capture cannot depend on work outside it")    \
  X(906, ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture")    \
  X(907, ERROR_CAPTURED_EVENT, "the event was last recorded in a capture")                \
  X(908, ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread")        \
  X(909, ERROR_TIMEOUT, "the wait has timed out")                                         \
  X(910, ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph cannot be updated in that way")      \
  X(911, ERROR_EXTERNAL_DEVICE, "an external device has failed")                          \
  X(912, ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size")                              \
  X(913, ERROR_FUNCTION_NOT_LOADED, "the function is not loaded")                         \
  X(914, ERROR_INVALID_RESOURCE_TYPE, "invalid type of resource")                         \
  X(915, ERROR_INVALID_RESOURCE_CONFIGURATION, "invalid configuration of resources")      \
  X(916, ERROR_KEY_ROTATION, "the keys cannot be rotated")                                \
  X(999, ERROR_UNKNOWN, "unknown error")

enum Result : int {
#define X(value, name, description) CUDA_##name = value,
  CUBINKIT_RESULTS(X)
#undef X
};

}  // namespace cubinkit
