// The part of the CUDA driver's interface that matfuse uses. See libraries.hpp for the comments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/cuda/libraries.hpp"

namespace matfuse::runtime::cuda {

using Status = int;                    // CUresult
constexpr Status kSuccess = 0;         // CUDA_SUCCESS
constexpr Status kOutOfMemory = 2;     // CUDA_ERROR_OUT_OF_MEMORY
constexpr Status kNotInitialized = 3;  // CUDA_ERROR_NOT_INITIALIZED
constexpr Status kNotReady = 600;      // CUDA_ERROR_NOT_READY

using Context = struct OpaqueContext*;            // CUcontext
using GreenContext = struct OpaqueGreenContext*;  // CUgreenCtx
using Module = struct OpaqueModule*;              // CUmodule
using Function = struct OpaqueFunction*;          // CUfunction
using Event = struct OpaqueEvent*;                // CUevent
using Pool = struct OpaquePool*;                  // CUmemoryPool
using Graph = struct OpaqueGraph*;                // CUgraph
using GraphExec = struct OpaqueGraphExec*;        // CUgraphExec
using Node = struct OpaqueNode*;                  // CUgraphNode
using UserObject = struct OpaqueUserObject*;      // CUuserObject
using Stream = void*;                             // CUstream
using Condition = std::uint64_t;                  // CUgraphConditionalHandle

constexpr std::uintptr_t kLastDefaultStream = 2;  // CU_STREAM_PER_THREAD
constexpr unsigned kNonBlocking = 1;              // CU_STREAM_NON_BLOCKING
constexpr unsigned kReplace = 1;                  // CU_STREAM_SET_CAPTURE_DEPENDENCIES
constexpr unsigned kNoDestructorSync = 1;         // CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
constexpr unsigned kMoveReference = 1;            // CU_GRAPH_USER_OBJECT_MOVE
constexpr unsigned kPortableMemory = 1;           // CU_MEMHOSTALLOC_PORTABLE
constexpr unsigned kMappedMemory = 2;             // CU_MEMHOSTALLOC_DEVICEMAP
constexpr unsigned kHostMemory = 1;               // CU_MEMORYTYPE_HOST

enum class DeviceAttribute {  // CUdevice_attribute
  processors = 16,            // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
  l2_bytes = 38,              // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
  major = 75,                 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
  minor = 76,                 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
  cooperative_launch = 95,    // CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
  shared_bytes = 97,          // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
  memory_pools = 115,         // CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
  mps = 133,                  // CU_DEVICE_ATTRIBUTE_MPS_ENABLED
};

enum class FunctionAttribute {   // CUfunction_attribute
  local_bytes = 3,               // CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
  registers = 4,                 // CU_FUNC_ATTRIBUTE_NUM_REGS
  max_dynamic_shared_bytes = 8,  // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
};

enum class PointerAttribute {  // CUpointer_attribute
  memory_type = 2,             // CU_POINTER_ATTRIBUTE_MEMORY_TYPE
};

enum class PoolAttribute {  // CUmemPool_attribute
  release_threshold = 4,    // CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
};

enum class CaptureMode {  // CUstreamCaptureMode
  relaxed = 2,            // CU_STREAM_CAPTURE_MODE_RELAXED
};

enum class CaptureStatus {  // CUstreamCaptureStatus
  none = 0,                 // CU_STREAM_CAPTURE_STATUS_NONE
  active = 1,               // CU_STREAM_CAPTURE_STATUS_ACTIVE
  invalidated = 2,          // CU_STREAM_CAPTURE_STATUS_INVALIDATED
};

struct LaunchAttribute {  // CUlaunchAttribute
  enum class Id {         // CUlaunchAttributeID
    cooperative = 2,      // CU_LAUNCH_ATTRIBUTE_COOPERATIVE
    early_start = 6,      // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
  };
  Id id;                          // id
  alignas(8) unsigned value[16];  // value
};

struct Extents {          // the start of CUlaunchConfig
  unsigned grid[3];       // gridDimX
  unsigned block[3];      // blockDimX
  unsigned shared_bytes;  // sharedMemBytes
};

struct LaunchConfig {                 // CUlaunchConfig
  Extents extents;                    // gridDimX
  Stream stream;                      // hStream
  const LaunchAttribute* attributes;  // attrs
  unsigned attribute_count;           // numAttrs
};

struct KernelNode {   // the start of CUDA_KERNEL_NODE_PARAMS_v3
  Function function;  // func
  Extents extents;    // gridDimX
  void** parameters;  // kernelParams
};

// The driver sets `bodies`.
struct WhileNode {          // CUDA_CONDITIONAL_NODE_PARAMS
  Condition condition;      // handle
  int type = 1;             // type = CU_GRAPH_COND_TYPE_WHILE
  unsigned body_count = 1;  // size = 1
  Graph* bodies;            // phGraph_out
  Context context;          // ctx
};

constexpr int kKernelNode = 0;        // CU_GRAPH_NODE_TYPE_KERNEL
constexpr int kConditionalNode = 13;  // CU_GRAPH_NODE_TYPE_CONDITIONAL

// The bytes after the fields must be zero.
template <int kType, class Fields>
struct NodeOf {
  int type = kType;      // type
  int reserved[3] = {};  // reserved0
  Fields fields;         // reserved1
  std::byte padding[240 - sizeof(Fields)] = {};
};
using KernelNodeParameters = NodeOf<kKernelNode, KernelNode>;     // CUgraphNodeParams
using WhileNodeParameters = NodeOf<kConditionalNode, WhileNode>;  // CUgraphNodeParams

// An edge to a kernel that may start early. Any other edge is a null pointer.
struct Edge {                   // CUgraphEdgeData
  unsigned char from_port = 1;  // from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC
  unsigned char to_port = 0;    // to_port
  unsigned char type = 1;       // type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
  std::byte padding[5] = {};
};
constexpr Edge kEarlyStartEdge = {};

struct PoolProperties {     // CUmemPoolProps
  int allocation_type = 1;  // allocType = CU_MEM_ALLOCATION_TYPE_PINNED
  int handle_types = 0;     // handleTypes = CU_MEM_HANDLE_TYPE_NONE
  int location_type = 1;    // location.type = CU_MEM_LOCATION_TYPE_DEVICE
  int device = 0;           // location.id
  std::uint64_t padding[9] = {};
};

struct UpdateResult {  // CUgraphExecUpdateResultInfo
  int result;          // result
  Node node;           // errorNode
  Node from_node;      // errorFromNode
};

// What a driver of any age can be asked, without starting it.
struct DriverProbe {
  SharedLibrary library;
  MATFUSE_IMPORT(cuDriverGetVersion, Status(int*));
  MATFUSE_IMPORT(cuDeviceGetCount, Status(int*));
  MATFUSE_IMPORT(cuDevicePrimaryCtxGetState, Status(int device, unsigned* flags, int* is_active));
};

struct Driver {
  SharedLibrary library;
  int version;  // 12040 for CUDA 12.4

  MATFUSE_IMPORT(cuInit, Status(unsigned));
  MATFUSE_IMPORT(cuGetErrorName, Status(Status, const char**));
  MATFUSE_IMPORT(cuGetErrorString, Status(Status, const char**));

  MATFUSE_IMPORT(cuDeviceGetCount, Status(int*));
  MATFUSE_IMPORT(cuDeviceGet, Status(int*, int ordinal));
  MATFUSE_IMPORT(cuDeviceGetName, Status(char*, int size, int device));
  MATFUSE_IMPORT(cuDeviceGetAttribute, Status(int*, DeviceAttribute, int device));
  MATFUSE_IMPORT(cuDeviceTotalMem_v2, Status(size_t*, int device));
  MATFUSE_IMPORT(cuDevicePrimaryCtxRetain, Status(Context*, int device));
  MATFUSE_IMPORT(cuCtxGetCurrent, Status(Context*));
  MATFUSE_IMPORT(cuCtxGetDevice, Status(int*));
  MATFUSE_IMPORT(cuCtxPushCurrent_v2, Status(Context));
  MATFUSE_IMPORT(cuCtxPopCurrent_v2, Status(Context*));

  MATFUSE_IMPORT(cuModuleLoadData, Status(Module*, const void*));
  MATFUSE_IMPORT(cuModuleUnload, Status(Module));
  MATFUSE_IMPORT(cuModuleGetFunction, Status(Function*, Module, const char*));
  MATFUSE_IMPORT(cuFuncGetAttribute, Status(int*, FunctionAttribute, Function));
  MATFUSE_IMPORT(cuFuncSetAttribute, Status(Function, FunctionAttribute, int));
  MATFUSE_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor,
                 Status(int*, Function, int threads, size_t shared_bytes));
  MATFUSE_IMPORT(cuLaunchKernelEx, Status(const LaunchConfig*, Function, void**, void**));

  MATFUSE_IMPORT(cuMemGetInfo_v2, Status(size_t* free, size_t* total));
  MATFUSE_IMPORT(cuMemAlloc_v2, Status(void**, size_t));
  MATFUSE_IMPORT(cuMemFree_v2, Status(void*));
  MATFUSE_IMPORT(cuMemHostAlloc, Status(void**, size_t, unsigned));
  MATFUSE_IMPORT(cuMemFreeHost, Status(void*));
  MATFUSE_IMPORT(cuMemPoolCreate, Status(Pool*, const PoolProperties*));
  MATFUSE_IMPORT(cuMemPoolSetAttribute, Status(Pool, PoolAttribute, void*));
  MATFUSE_IMPORT(cuMemPoolTrimTo, Status(Pool, size_t));
  MATFUSE_IMPORT(cuMemAllocFromPoolAsync, Status(void**, size_t, Pool, Stream));
  MATFUSE_IMPORT(cuMemFreeAsync, Status(void*, Stream));
  MATFUSE_IMPORT(cuMemsetD8Async, Status(void*, unsigned char, size_t, Stream));
  MATFUSE_IMPORT(cuMemcpyAsync, Status(void* to, const void* from, size_t, Stream));
  MATFUSE_IMPORT(cuPointerGetAttributes,
                 Status(unsigned count, const PointerAttribute*, void**, const void*));

  MATFUSE_IMPORT(cuStreamCreate, Status(Stream*, unsigned));
  MATFUSE_IMPORT(cuStreamDestroy_v2, Status(Stream));
  MATFUSE_IMPORT(cuStreamGetId, Status(Stream, std::uint64_t*));
  MATFUSE_IMPORT(cuStreamGetGreenCtx, Status(Stream, GreenContext*));
  MATFUSE_IMPORT(cuStreamSynchronize, Status(Stream));
  MATFUSE_IMPORT(cuEventCreate, Status(Event*, unsigned));
  MATFUSE_IMPORT(cuEventDestroy_v2, Status(Event));
  MATFUSE_IMPORT(cuEventRecord, Status(Event, Stream));
  MATFUSE_IMPORT(cuEventQuery, Status(Event));
  MATFUSE_IMPORT(cuEventElapsedTime, Status(float*, Event, Event));

  MATFUSE_IMPORT(cuThreadExchangeStreamCaptureMode, Status(CaptureMode*));
  MATFUSE_IMPORT(cuStreamGetCaptureInfo_v3, Status(Stream, CaptureStatus*, std::uint64_t* id,
                                                   Graph*, const Node**, const Edge**, size_t*));
  MATFUSE_IMPORT(cuStreamUpdateCaptureDependencies_v2,
                 Status(Stream, const Node*, const Edge*, size_t, unsigned));
  MATFUSE_IMPORT(cuStreamBeginCaptureToGraph,
                 Status(Stream, Graph, const Node*, const Edge*, size_t, CaptureMode));
  MATFUSE_IMPORT(cuStreamEndCapture, Status(Stream, Graph*));

  MATFUSE_IMPORT(cuGraphCreate, Status(Graph*, unsigned));
  MATFUSE_IMPORT(cuGraphDestroy, Status(Graph));
  MATFUSE_IMPORT(cuGraphAddNode_v2,
                 Status(Node*, Graph, const Node*, const Edge*, size_t, void* parameters));
  MATFUSE_IMPORT(cuGraphKernelNodeSetAttribute, Status(Node, LaunchAttribute::Id, const void*));
  MATFUSE_IMPORT(cuGraphConditionalHandleCreate,
                 Status(Condition*, Graph, Context, unsigned initial, unsigned flags));
  MATFUSE_IMPORT(cuGraphInstantiateWithFlags, Status(GraphExec*, Graph, std::uint64_t));
  MATFUSE_IMPORT(cuGraphExecUpdate_v2, Status(GraphExec, Graph, UpdateResult*));
  MATFUSE_IMPORT(cuGraphExecDestroy, Status(GraphExec));
  MATFUSE_IMPORT(cuGraphLaunch, Status(GraphExec, Stream));
  MATFUSE_IMPORT(cuUserObjectCreate,
                 Status(UserObject*, void*, void (*destroy)(void*), unsigned count, unsigned));
  MATFUSE_IMPORT(cuGraphRetainUserObject, Status(Graph, UserObject, unsigned count, unsigned));
};

// Starts the driver at first use. A failure is not remembered, so the next call tries again.
const Driver& driver();

// Whether this process was forked from one that had started the driver, and so cannot use it.
bool is_forked();

[[noreturn]] void raise_status(Status status, const char* doing);

// `doing` begins the message: "launching a kernel".
inline void check(Status status, const char* doing) {
  if (status != kSuccess) raise_status(status, doing);
}

}  // namespace matfuse::runtime::cuda
