// The host side of every kernel uses these facts about the device, error checks and launches.
#ifndef TOPK_BASE_DEVICE_CUH
#define TOPK_BASE_DEVICE_CUH

#include <cuda_runtime.h>
#include <type_traits>

#include "core/context.h"

struct CUctx_st;

namespace topk {

// No kernel with dynamic shared memory declares more static shared memory than this.
constexpr int STATIC_SHARED_BYTES = 3 << 10;

// Clusters of more blocks need the kernel's consent, and some GPUs or parts of one refuse them.
constexpr int PORTABLE_CLUSTER_BLOCKS = 8;
constexpr int MAX_CLUSTER_BLOCKS = 16;

// A block leaves an item for another block in a mailbox. Each word holds 32 bits of the item, and a
// mark that it is there.
constexpr int MAILBOX_COUNT = 2048;
struct Mailbox {
  unsigned long long words[3];
  // The first mailbox of some cooperating blocks counts how many have started, or for an estimate,
  // how many have taken their sample.
  unsigned started;
};

struct Device {
  int handle; // the driver's number for the device
  CUctx_st *primary;
  int multiprocessors;
  int shared_bytes;        // the most that one launch may ask for
  int max_cluster_blocks;  // the GPU's limit, even for blocks that fill a multiprocessor
  bool has_clusters;       // the code in use is for Hopper or later, and can launch early too
  bool is_hopper;          // the GPU runs code for sm_90a, which later ones do not
  Mailbox *mailboxes;      // every kernel leaves them empty
  cudaStream_t own_stream; // null unless use_own_stream made one
  cudaEvent_t progress;    // recorded when another context must wait for this one
};

// A span is a range of consecutive selections of a task.
struct Span {
  int64_t first;
  int64_t count;
};

inline Device &device_of(topk_context *context) { return *static_cast<Device *>(context->state); }

inline cudaStream_t stream_of(topk_context *context) {
  return static_cast<cudaStream_t>(context->stream);
}

// Turns a CUDA error into a status and a message: "cannot <action>: <cause>".
topk_status check(topk_context *context, cudaError_t error, const char *action);

struct Grid {
  int64_t blocks;
  int threads;
  int64_t shared_bytes = 0;
  bool launches_early = false; // the kernel begins with wait_for_previous_kernel
  int cluster_blocks = 1;
  int height = 1; // of a block, along y
};

topk_status launch_kernel(topk_context *context, const void *kernel, Grid grid, void **arguments);

template <class T>
struct NonDeduced {
  using Type = T;
};

template <class... Parameters>
topk_status launch(topk_context *context, void (*kernel)(Parameters...), Grid grid,
                   typename NonDeduced<Parameters>::Type... arguments) {
  void *pointers[] = {static_cast<void *>(&arguments)...};
  return launch_kernel(context, reinterpret_cast<const void *>(kernel), grid, pointers);
}

// Returns a grid for a grid-stride loop over so many items.
inline Grid stepping_grid(int64_t items) {
  constexpr int threads = 256;
  return {topk_min(topk_ceil_div(items, threads), 1 << 20), threads};
}

__device__ inline int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

__device__ inline uint4 *dynamic_shared() {
  extern __shared__ uint4 vectors[];
  return vectors;
}

__device__ __forceinline__ unsigned shared_address(const void *pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// A kernel that begins with this call may be launched while the previous kernel still runs.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
}

// Calls the function with the type as a compile-time constant.
template <class Function>
auto with_type(topk_type type, Function function) {
  switch (type) {
  case TOPK_F32:
    return function(std::integral_constant<topk_type, TOPK_F32>{});
  case TOPK_F64:
    return function(std::integral_constant<topk_type, TOPK_F64>{});
  case TOPK_F16:
    return function(std::integral_constant<topk_type, TOPK_F16>{});
  default:
    return function(std::integral_constant<topk_type, TOPK_BF16>{});
  }
}

// Calls the function on equal parts of the span, none longer than `most`.
template <class Function>
topk_status in_batches(Span span, int64_t most, Function function) {
  const int64_t batch = topk_ceil_div(span.count, topk_ceil_div(span.count, topk_max(most, 1)));
  for (int64_t done = 0; done < span.count; done += batch)
    TOPK_TRY(function(Span{span.first + done, topk_min(batch, span.count - done)}));
  return TOPK_OK;
}

// An arena cuts arrays out of one buffer. A first round over a null buffer gives the size.
class Arena {
public:
  explicit Arena(void *buffer = nullptr) : base_(static_cast<char *>(buffer)) {}

  template <class T>
  T *take(int64_t count) {
    const int64_t at = used_;
    used_ += topk_ceil_div(count * static_cast<int64_t>(sizeof(T)), 256) * 256;
    return base_ ? reinterpret_cast<T *>(base_ + at) : nullptr;
  }

  int64_t used() const { return used_; }

private:
  char *base_;
  int64_t used_ = 0;
};

template <class LayOut>
topk_status lay_out_scratch(topk_context *context, topk_slot slot, LayOut lay_out) {
  Arena sizer;
  lay_out(sizer);
  void *buffer = nullptr;
  TOPK_TRY(topk_scratch(context, slot, sizer.used(), &buffer));
  Arena arena(buffer);
  lay_out(arena);
  return TOPK_OK;
}

inline int ceil_log2(int64_t n) { return n > 1 ? 64 - __builtin_clzll(n - 1) : 0; }
inline int floor_log2(int64_t n) { return ceil_log2(n + 1) - 1; }

inline int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return topk_max(low, topk_min(value, high));
}

} // namespace topk

#endif
