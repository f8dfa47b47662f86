#include "linear/gemm.cuh"

#include "base/driver.cuh"
#include "block/reduce.cuh"
#include "linear/epilogue.cuh"

namespace topk {
namespace {

using block::Fragment;

// Two warpgroups multiply. In the third, one warp copies their operands, and the others raise the
// rows' floors.
constexpr int MULTIPLYING_WARPS = 2 * block::WARPGROUP_THREADS / 32;
constexpr int RAISING_WARPS = 3;
constexpr int THREADS = 3 * block::WARPGROUP_THREADS;

// A block computes one GEMM tile of x at a time, which is one segment in each of this many rows.
constexpr int TILE_ROWS = MULTIPLYING_WARPS * Fragment::WARP_ROWS;

// All blocks work on one stripe of rows at a time, so that they find its inputs and each other's
// weights in the L2 cache.
constexpr unsigned TILES_PER_STRIPE = 16;

// Floors are raised during each of a block's first tiles, and then during one tile in so many.
constexpr unsigned FIRST_TILES = 8;
constexpr unsigned TILES_PER_RAISE = 4;

// A stage of the pipeline holds a box of inputs, and then one of weights.
constexpr int STAGES = 4;
constexpr int INPUTS_BYTES = TILE_ROWS * block::BOX_LINE_BYTES;
constexpr int STAGE_BYTES = INPUTS_BYTES + GEMM_SEGMENT_COLUMNS * block::BOX_LINE_BYTES;

struct GemmTile {
  unsigned first_row;
  unsigned first_column;
  unsigned stripe;
};

struct Plan {
  CUtensorMap inputs;
  CUtensorMap weights;
  topk_linear layer;
  GemmResults results;
  Scale<float> scale;
  unsigned box_rows; // the inputs' box leaves out rows that do not exist
  unsigned height;   // in tiles
  unsigned boxes;    // along the depth
  int busy_warps;    // the second warpgroup may have no rows

  template <class Function>
  __device__ __forceinline__ void for_each_tile(Function function) const {
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < height * results.segments; tile += gridDim.x) {
      const unsigned index = tile / (TILES_PER_STRIPE * results.segments);
      const unsigned first = index * TILES_PER_STRIPE;
      const unsigned stripe_height = min(height - first, TILES_PER_STRIPE);
      const unsigned in_stripe = tile - first * results.segments;
      function(GemmTile{(first + in_stripe % stripe_height) * TILE_ROWS,
                        in_stripe / stripe_height * GEMM_SEGMENT_COLUMNS, index});
    }
  }
};

struct Pipeline {
  block::Barrier full[STAGES];
  block::Barrier empty[STAGES];
  unsigned tiles_under_way;

  static __device__ __forceinline__ unsigned address_of(unsigned stage) {
    extern __shared__ __align__(block::BOX_ALIGNMENT) char boxes[];
    return shared_address(boxes) + stage * STAGE_BYTES;
  }
};

__device__ __forceinline__ void copy_boxes(const Plan &plan, Pipeline &pipeline) {
  unsigned step = 0;
  // The copying thread also tells the raising warps how far the product has come.
  const auto await_stage = [&] {
    pipeline.empty[step % STAGES].wait(step / STAGES - 1);
    if (step >= STAGES && (step - STAGES) % plan.boxes == plan.boxes / 4)
      atomicAdd(&pipeline.tiles_under_way, 1);
  };
  plan.for_each_tile([&](GemmTile tile) {
#pragma unroll 1
    for (unsigned box = 0; box < plan.boxes; box++, step++) {
      const unsigned stage = step % STAGES;
      const unsigned to = pipeline.address_of(stage);
      block::Barrier &full = pipeline.full[stage];
      await_stage();
      full.arrive_expecting((plan.box_rows + GEMM_SEGMENT_COLUMNS) * block::BOX_LINE_BYTES);
      full.copy_box(to, plan.inputs, tile.first_row, box * block::BOX_DEPTH, false);
      full.copy_box(to + INPUTS_BYTES, plan.weights, tile.first_column, box * block::BOX_DEPTH,
                    plan.height == 1);
    }
  });
  for (const unsigned end = step + STAGES; step < end; step++)
    await_stage();
}

// Raises the floors of this block's rows. No other warp waits for that, since a floor is valid
// however few maxima it has seen.
__device__ __forceinline__ void raise_floors(const Plan &plan, unsigned k, Pipeline &pipeline) {
  constexpr unsigned stripe_rows = TILES_PER_STRIPE * TILE_ROWS;
  unsigned tiles = 0;
  plan.for_each_tile([&](GemmTile tile) {
    const auto is_under_way = [&](unsigned count) {
      return __any_sync(~0U, warp::lane() == 0 && atomicMax(&pipeline.tiles_under_way, 0) >= count);
    };
    for (tiles++; !is_under_way(tiles);)
      __nanosleep(300);
    if (tiles == 1 || is_under_way(tiles + 1) || (tiles > FIRST_TILES && tiles % TILES_PER_RAISE))
      return;
    const unsigned end =
        min((tile.stripe + 1) * stripe_rows, static_cast<unsigned>(plan.layer.rows));
#pragma unroll 1
    for (unsigned row = tile.stripe * stripe_rows +
                        block::warp_index() % RAISING_WARPS * gridDim.x + blockIdx.x;
         row < end; row += RAISING_WARPS * gridDim.x) {
      const GemmKey floor = warp::threshold_of_strided<TOPK_F32>(
          plan.results.strided_maxima + row * warp::STRIDED_MAXIMA, k);
      if (warp::lane() == 0)
        atomicMax(&plan.results.rows[row].floor, floor);
    }
  });
}

template <topk_type Type>
__device__ __forceinline__ void multiply_boxes(const topk_task &task, const Plan &plan,
                                               Pipeline &pipeline) {
  const unsigned warp = warp::from_lane(block::warp_index(), 0); // known to be uniform
  const unsigned warpgroup_row = warp / (block::WARPGROUP_THREADS / 32) * block::WARPGROUP_ROWS;
  unsigned step = 0;
  Fragment product = {};
  topk_linear layer = plan.layer;
  layer.type = Type;
  const auto release = [&](unsigned used) {
    if (warp::lane() == 0)
      pipeline.empty[used % STAGES].arrive();
  };
  const auto start_box = [&](bool adds) {
    const unsigned from = pipeline.address_of(step % STAGES);
    pipeline.full[step % STAGES].wait(step / STAGES);
    product.multiply<Type>(from + warpgroup_row * block::BOX_LINE_BYTES, from + INPUTS_BYTES, adds);
    step++;
  };
  plan.for_each_tile([&](GemmTile tile) {
    start_box(false);
#pragma unroll 1
    for (unsigned box = 1; box < plan.boxes; box++) {
      start_box(true);
      product.wait<1>();
      release(step - 2);
    }
    Epilogue epilogue(task, plan.results, product, tile.first_row, tile.first_column);
    epilogue.read_rows();
    product.wait<0>();
    release(step - 1);
    if (tile.first_row + warp * Fragment::WARP_ROWS < task.rows)
      epilogue.run(layer, plan.scale);
  });
}

// Each multiprocessor runs one block.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS, 1)
    gemm_kernel(const __grid_constant__ Plan plan, const __grid_constant__ topk_task given) {
#if !defined __CUDA_ARCH__ || defined __CUDA_ARCH_FEAT_SM90_ALL
  __shared__ Pipeline pipeline;
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < STAGES; stage++) {
      pipeline.full[stage].start(1);
      pipeline.empty[stage].start(plan.busy_warps);
    }
    pipeline.tiles_under_way = 0;
  }
  __syncthreads();
  wait_for_previous_kernel();
  if (block::warp_index() >= MULTIPLYING_WARPS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 32 * MULTIPLYING_WARPS)
      copy_boxes(plan, pipeline);
    else if (block::warp_index() > MULTIPLYING_WARPS && plan.results.maxima)
      raise_floors(plan, static_cast<unsigned>(given.query.k), pipeline);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    if (block::warp_index() < plan.busy_warps)
      multiply_boxes<Type>(specialized<TOPK_F32>(given), plan, pipeline);
  }
#else
  __trap(); // NVCCFLAGS may name more targets, whose code is never chosen.
#endif
}

topk_status map_matrix(topk_context *context, const void *matrix, int64_t lines, int64_t depth,
                       int64_t stride, unsigned box_lines, CUtensorMap *map) {
  const cuuint64_t shape[] = {static_cast<cuuint64_t>(depth), static_cast<cuuint64_t>(lines)};
  const cuuint64_t stride_bytes = 2 * stride;
  const cuuint32_t box[] = {block::BOX_DEPTH, box_lines}, steps[] = {1, 1};
  const CUresult result = driver().encode_tensor_map(
      map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<void *>(matrix), shape, &stride_bytes, box,
      steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return check(context, error_of(result), "describe a matrix to the GPU");
}

} // namespace

topk_status launch_gemm(topk_context *context, const topk_linear &layer, const topk_task &task,
                        const GemmResults &results) {
  Plan plan = {};
  plan.layer = layer;
  plan.results = results;
  plan.scale = scale_of<TOPK_F32>(task.query);
  plan.boxes = static_cast<unsigned>(topk_ceil_div(layer.depth, block::BOX_DEPTH));
  plan.box_rows = static_cast<unsigned>(topk_min(layer.rows, TILE_ROWS));
  plan.height = static_cast<unsigned>(topk_ceil_div(layer.rows, TILE_ROWS));
  plan.busy_warps = layer.rows > block::WARPGROUP_ROWS ? MULTIPLYING_WARPS : MULTIPLYING_WARPS / 2;
  TOPK_TRY(map_matrix(context, layer.inputs, layer.rows, layer.depth, layer.input_stride,
                      plan.box_rows, &plan.inputs));
  TOPK_TRY(map_matrix(context, layer.weights, layer.columns, layer.depth, layer.weight_stride,
                      GEMM_SEGMENT_COLUMNS, &plan.weights));
  const int64_t tiles = int64_t{plan.height} * results.segments;
  const Grid grid = {topk_min(tiles, device_of(context).multiprocessors), THREADS,
                     STAGES * STAGE_BYTES, true};
  return launch(context, layer.type == TOPK_BF16 ? gemm_kernel<TOPK_BF16> : gemm_kernel<TOPK_F16>,
                grid, plan, task);
}

} // namespace topk
