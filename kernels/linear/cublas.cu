// The GPU computes a linear layer with cuBLAS, unless the layer suits the fused GEMM of gemm.cuh.
#include <dlfcn.h>
#include <library_types.h>
#include <pthread.h>

#include "base/scope.cuh"
#include "linear/arithmetic.h"
#include "linear/gemm.cuh"
#include "linear/operations.h"

#define QUOTED(text) #text
#define LIBRARY_OF(major) "libcublas.so." QUOTED(major)
#define CUBLAS_LIBRARY LIBRARY_OF(__CUDACC_VER_MAJOR__)

// configure defines this as the toolkit's library folder, where it finds one.
#ifndef TOPK_CUDA_LIBDIR
#define TOPK_CUDA_LIBDIR ""
#endif

namespace topk {
namespace {

// These are the numbers and signatures of cublas_api.h, which the build does not need.
constexpr int CUBLAS_STATUS_ALLOC_FAILED = 3;
constexpr int CUBLAS_OP_N = 0;
constexpr int CUBLAS_OP_T = 1;
constexpr int CUBLAS_COMPUTE_32F = 68;
constexpr int CUBLAS_COMPUTE_32F_PEDANTIC = 69;
constexpr int CUBLAS_COMPUTE_64F_PEDANTIC = 71;
constexpr int CUBLAS_GEMM_DEFAULT = -1;

struct Cublas {
  int (*create)(void **handle);
  int (*destroy)(void *handle);
  int (*set_stream)(void *handle, cudaStream_t stream);
  int (*set_workspace)(void *handle, void *workspace, size_t bytes);
  int (*gemm)(void *handle, int a_operation, int b_operation, int m, int n, int k,
              const void *alpha, const void *a, cudaDataType a_type, int a_stride, const void *b,
              cudaDataType b_type, int b_stride, const void *beta, void *c, cudaDataType c_type,
              int c_stride, int compute_type, int algorithm);
  const char *(*describe)(int status);
  bool is_loaded;
} cublas;

// NVIDIA recommends a workspace of this size for Hopper.
constexpr int64_t MAX_WORKSPACE_BYTES = 32 << 20;

template <class Function>
bool find_function(void *library, const char *name, Function &function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

void load_once() {
  // The loader's own search comes first, since it finds a copy that the caller already uses.
  void *library = dlopen(CUBLAS_LIBRARY, RTLD_NOW);
  if (!library)
    library = dlopen(TOPK_CUDA_LIBDIR "/" CUBLAS_LIBRARY, RTLD_NOW);
  cublas.is_loaded = library && find_function(library, "cublasCreate_v2", cublas.create) &&
                     find_function(library, "cublasDestroy_v2", cublas.destroy) &&
                     find_function(library, "cublasSetStream_v2", cublas.set_stream) &&
                     find_function(library, "cublasSetWorkspace_v2", cublas.set_workspace) &&
                     find_function(library, "cublasGemmEx", cublas.gemm) &&
                     find_function(library, "cublasGetStatusString", cublas.describe);
}

topk_status check_cublas(topk_context *context, int status, const char *action) {
  if (status == 0)
    return TOPK_OK;
  return TOPK_FAIL(context,
                   status == CUBLAS_STATUS_ALLOC_FAILED ? TOPK_ERROR_MEMORY : TOPK_ERROR_DEVICE,
                   "cannot %s: %s (cuBLAS error %d)", action, cublas.describe(status), status);
}

void close_blas(topk_context *context) {
  const DeviceScope scope(context);
  cublas.destroy(context->blas);
}

topk_status load(topk_context *context) {
  if (context->blas)
    return TOPK_OK;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_once);
  if (!cublas.is_loaded)
    return TOPK_FAIL(context, TOPK_ERROR_DEVICE,
                     "a linear layer on the GPU needs cuBLAS: add the folder of " CUBLAS_LIBRARY
                     " to LD_LIBRARY_PATH");
  void *handle = nullptr;
  TOPK_TRY(check_cublas(context, cublas.create(&handle), "start cuBLAS"));
  context->blas = handle;
  context->close_blas = close_blas;
  return TOPK_OK;
}

// Without a workspace of ours, cuBLAS would allocate one inside a graph. Setting the stream drops
// the workspace, so the stream comes first.
topk_status prepare_handle(topk_context *context) {
  const int64_t bytes = topk_min(context->memory_limit / 4, MAX_WORKSPACE_BYTES);
  void *workspace = nullptr;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_BLAS, bytes, &workspace));
  TOPK_TRY(check_cublas(context, cublas.set_stream(context->blas, stream_of(context)),
                        "give cuBLAS the stream"));
  return check_cublas(context, cublas.set_workspace(context->blas, workspace, bytes),
                      "give cuBLAS a workspace");
}

cudaDataType data_type_of(topk_type type) {
  return type == TOPK_F64   ? CUDA_R_64F
         : type == TOPK_F32 ? CUDA_R_32F
         : type == TOPK_F16 ? CUDA_R_16F
                            : CUDA_R_16BF;
}

// No setting of the environment can turn a pedantic product into TF32, or emulate float64.
int compute_type_of(topk_type type) {
  return type == TOPK_F64   ? CUBLAS_COMPUTE_64F_PEDANTIC
         : type == TOPK_F32 ? CUBLAS_COMPUTE_32F_PEDANTIC
                            : CUBLAS_COMPUTE_32F;
}

// cuBLAS is column-major, so it computes x as the transposed weights times the inputs.
int queue_gemm(void *handle, const topk_linear &tile, void *x, int64_t stride) {
  const double wide[] = {tile.alpha, 0};
  const float narrow[] = {static_cast<float>(tile.alpha), 0};
  const auto factor = [&](int which) {
    return tile.type == TOPK_F64 ? static_cast<const void *>(&wide[which]) : &narrow[which];
  };
  const cudaDataType type = data_type_of(tile.type);
  return cublas.gemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, static_cast<int>(tile.columns),
                     static_cast<int>(tile.rows), static_cast<int>(tile.depth), factor(0),
                     tile.weights, type, static_cast<int>(tile.weight_stride), tile.inputs, type,
                     static_cast<int>(tile.input_stride), factor(1), x,
                     data_type_of(topk_real_type(tile.type)), static_cast<int>(stride),
                     compute_type_of(tile.type), CUBLAS_GEMM_DEFAULT);
}

// A tile of the layer has at most 2^30 elements, so 32 bits index it.
__global__ void epilogue_kernel(const __grid_constant__ topk_linear tile, bool smallest, void *x,
                                int64_t stride) {
  const auto columns = static_cast<unsigned>(tile.columns);
  for (int64_t i = thread_in_grid(); i < tile.rows * tile.columns; i += threads_in_grid()) {
    const unsigned row = static_cast<unsigned>(i) / columns;
    const unsigned column = static_cast<unsigned>(i) % columns;
    topk_apply_epilogue(&tile, smallest, column, x, row * stride + column);
  }
}

// Each warp takes one row.
__global__ void target_values_kernel(const __grid_constant__ topk_linear tile,
                                     const __grid_constant__ topk_query query,
                                     const int64_t *targets, void *values) {
  for (int64_t row = thread_in_grid() / TOPK_WARP_LANES; row < tile.rows;
       row += threads_in_grid() / TOPK_WARP_LANES)
    topk_compute_target_value(&tile, &query, targets, row, values);
}

topk_status multiply(topk_context *context, const topk_linear *tile, topk_task *piece) {
  if (suits_fused_gemm(device_of(context), *tile, *piece))
    return multiply_with_first_pass(context, *tile, piece);
  void *const x = const_cast<void *>(piece->data);
  const int64_t stride = piece->row_stride;
  TOPK_TRY(prepare_handle(context));
  TOPK_TRY(check_cublas(context, queue_gemm(context->blas, *tile, x, stride),
                        "multiply the inputs by the weights"));
  if (!topk_has_epilogue(tile))
    return TOPK_OK;
  return launch(context, epilogue_kernel,
                stepping_grid(topk_ceil_div(tile->rows * tile->columns, 4)), *tile,
                piece->query.smallest, x, stride);
}

topk_status look_up(topk_context *context, const topk_linear *tile, const topk_task *piece,
                    void *values) {
  return launch(context, target_values_kernel, stepping_grid(tile->rows * TOPK_WARP_LANES), *tile,
                piece->query, piece->targets, values);
}

constexpr topk_linear_operations OPERATIONS = {on_device<load>, on_device<multiply>,
                                               on_device<look_up>};

} // namespace
} // namespace topk

const topk_linear_operations *topk_cuda_linear_operations(void) { return &topk::OPERATIONS; }
