#include "linear/gemm.cuh"

#include "base/driver.cuh"
#include "block/reduce.cuh"
#include "linear/arithmetic.h"
#include "linear/tensor_cores.cuh"
#include "select/segments.cuh"
#include "warp/batch.cuh"
#include "warp/maxima.cuh"

namespace topk {
namespace {

using block::Fragment;
using warp::STRIDED_MAXIMA;
using Key = KeyOf<TOPK_F32>;

// Two warpgroups multiply. In the third, one warp copies their operands, and the others raise the
// rows' floors.
constexpr int MULTIPLYING_WARPS = 2 * block::WARPGROUP_THREADS / 32;
constexpr int RAISING_WARPS = 3;
constexpr int THREADS = 3 * block::WARPGROUP_THREADS;

// A block computes one GEMM tile of x at a time, which is one segment in each of this many rows.
constexpr int TILE_ROWS = MULTIPLYING_WARPS * Fragment::WARP_ROWS;
constexpr int GROUP_COLUMNS = BURST_VECTORS * Vector<TOPK_F32>::length << GEMM_GROUP_SHIFT;
constexpr int GROUP_ELEMENTS = GROUP_COLUMNS / Fragment::LANES; // in each lane
constexpr int GROUPS = GEMM_SEGMENT_COLUMNS / GROUP_COLUMNS;
static_assert(GEMM_SEGMENT_COLUMNS == block::WARPGROUP_COLUMNS && GROUPS == Fragment::LANES);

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
  Segments segments;
  Scale<float> scale;
  unsigned box_rows; // the inputs' box leaves out rows that do not exist
  unsigned height;   // in tiles
  unsigned boxes;    // along the depth
  Key *strided_maxima;
  Key *floors;

  // All blocks work on one stripe of rows at a time, so that they find its inputs and each other's
  // weights in the L2 cache.
  template <class Function>
  __device__ __forceinline__ void for_each_tile(Function function) const {
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < height * segments.count; tile += gridDim.x) {
      const unsigned index = tile / (tuning::GEMM_TILES_PER_STRIPE * segments.count);
      const unsigned first = index * tuning::GEMM_TILES_PER_STRIPE;
      const unsigned stripe_height = min(height - first, tuning::GEMM_TILES_PER_STRIPE);
      const unsigned in_stripe = tile - first * segments.count;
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
    return block::shared_address(boxes) + stage * STAGE_BYTES;
  }
};

__device__ __forceinline__ void copy_boxes(const Plan &plan, Pipeline &pipeline) {
  unsigned step = 0;
  plan.for_each_tile([&](GemmTile tile) {
#pragma unroll 1
    for (unsigned box = 0; box < plan.boxes; box++, step++) {
      const unsigned stage = step % STAGES;
      const unsigned to = pipeline.address_of(stage);
      block::Barrier &full = pipeline.full[stage];
      pipeline.empty[stage].wait(step / STAGES - 1);
      full.arrive_expecting((plan.box_rows + GEMM_SEGMENT_COLUMNS) * block::BOX_LINE_BYTES);
      full.copy_box(to, plan.inputs, tile.first_row, box * block::BOX_DEPTH, false);
      full.copy_box(to + INPUTS_BYTES, plan.weights, tile.first_column, box * block::BOX_DEPTH,
                    plan.height == 1);
    }
  });
}

// Raises the floors of this block's rows. No other warp waits for that, since a floor is valid
// however few maxima it has seen.
__device__ __forceinline__ void raise_floors(const Plan &plan, unsigned k, Pipeline &pipeline) {
  constexpr unsigned stripe_rows = tuning::GEMM_TILES_PER_STRIPE * TILE_ROWS;
  unsigned tiles = 0;
  plan.for_each_tile([&](GemmTile tile) {
    const auto is_under_way = [&](unsigned count) {
      return __any_sync(~0U, warp::lane() == 0 && atomicMax(&pipeline.tiles_under_way, 0) >= count);
    };
    for (tiles++; !is_under_way(tiles);)
      __nanosleep(300);
    if (tiles == 1 || is_under_way(tiles + 1) ||
        (tiles > tuning::FIRST_GEMM_TILES && tiles % tuning::GEMM_TILES_PER_RAISE))
      return;
    const unsigned end =
        min((tile.stripe + 1) * stripe_rows, static_cast<unsigned>(plan.layer.rows));
#pragma unroll 1
    for (unsigned row = tile.stripe * stripe_rows +
                        block::warp_index() % RAISING_WARPS * gridDim.x + blockIdx.x;
         row < end; row += RAISING_WARPS * gridDim.x) {
      const Key floor =
          warp::threshold_of_strided<TOPK_F32>(plan.strided_maxima + row * STRIDED_MAXIMA, k);
      if (warp::lane() == 0)
        atomicMax(plan.floors + row, floor);
    }
  });
}

// A Group holds a lane's values of one group of columns, in each of its rows.
using Group = Scores<TOPK_F32, GROUP_ELEMENTS>[Fragment::ROWS];

// Picks a group's values with branches, since indexing registers at run time would move them to
// memory.
__device__ __forceinline__ void take_group(const topk_linear &layer, bool smallest,
                                           const Fragment &product, int group,
                                           unsigned first_column, Group &x) {
  const auto for_each = [&](auto value_at) {
#pragma unroll
    for (int i = 0; i < GROUP_ELEMENTS; i++) {
#pragma unroll
      for (int row = 0; row < Fragment::ROWS; row++)
        x[row].at[i] = value_at(row, i);
    }
  };
  const auto scale = [&](int which) {
    for_each([&](int row, int i) {
      float value = product(row, which * GROUP_ELEMENTS + i);
      asm volatile("" : "+f"(value)); // Keeps the branches.
      return static_cast<float>(layer.alpha) * value;
    });
  };
  if (group < 2)
    group == 0 ? scale(0) : scale(1);
  else
    group == 2 ? scale(2) : scale(3);
  const auto last = static_cast<unsigned>(layer.columns - 1);
  if (layer.bias)
    for_each([&](int row, int i) {
      return topk_biased(&layer, smallest, min(first_column + product.column_in_block(i), last),
                         x[row].at[i]);
    });
  if (layer.softcap > 0)
    for_each([&](int row, int i) { return topk_capped(&layer, smallest, x[row].at[i]); });
}

// This is a lane's share of the first pass over one row of a tile. Each of the row's lanes keeps
// the maximum of one group.
struct FirstPass {
  unsigned selection;
  unsigned columns;
  Key floor = 0;
  Key maximum = 0;
  Sums<TOPK_F32> sums = Sums<TOPK_F32>::empty();

  __device__ __forceinline__ FirstPass(const topk_task &task, unsigned selection)
      : selection(selection),
        columns(topk_columns_within(&task, topk_min(selection, task.rows - 1))) {}

  // The filter kernel may read a row's first k columns, whatever their maxima.
  __device__ __forceinline__ void read_floor(const Plan &plan, GemmTile tile) {
    if (tile.first_column > 0 && selection < plan.layer.rows)
      floor = *static_cast<const volatile Key *>(plan.floors + selection);
  }

  __device__ __forceinline__ void add(const topk_task &task, const Plan &plan, int group,
                                      unsigned first_column,
                                      const Scores<TOPK_F32, GROUP_ELEMENTS> &x) {
    const topk_query &query = task.query;
    if (query.smallest || query.magnitude || task.lengths ||
        first_column + GROUP_COLUMNS > task.columns) {
      Scores<TOPK_F32, GROUP_ELEMENTS> scores;
#pragma unroll
      for (int i = 0; i < GROUP_ELEMENTS; i++) {
        const float score = score_of_value(query, x.at[i]);
        scores.at[i] = first_column + Fragment::column_in_block(i) < columns ? score : -INFINITY;
      }
      add(task, plan, group, first_column, x, scores);
    } else {
      add(task, plan, group, first_column, x, x);
    }
  }

  __device__ __forceinline__ void put(const topk_task &task, const Plan &plan, GemmTile tile) {
    const unsigned segment = tile.first_column / GEMM_SEGMENT_COLUMNS;
    const unsigned group = segment * GROUPS + threadIdx.x % Fragment::LANES;
    // The lanes have seen the same peaks, and so have the same reference.
    sums.sum = warp::reduce(sums.sum, warp::Sum{}, Fragment::LANES);
    sums.weighted = warp::reduce(sums.weighted, warp::Sum{}, Fragment::LANES);
    if (selection >= task.rows)
      return;
    plan.segments.maxima_of<TOPK_F32>(selection)[group] = maximum;
    static_cast<Sums<TOPK_F32> *>(plan.segments.sums)[selection * plan.segments.count + segment] =
        sums;
    if (maximum > floor)
      atomicMax(plan.strided_maxima + selection * STRIDED_MAXIMA + group % STRIDED_MAXIMA, maximum);
  }

private:
  // A group below the floor is not written, and its maximum of 0 keeps it from being read.
  __device__ __forceinline__ void add(const topk_task &task, const Plan &plan, int group,
                                      unsigned first_column,
                                      const Scores<TOPK_F32, GROUP_ELEMENTS> &x,
                                      const Scores<TOPK_F32, GROUP_ELEMENTS> &scores) {
    const float peak = warp::reduce(scores.peak(), max_or_nan<float>, Fragment::LANES);
    sums.add<GROUP_ELEMENTS>([&](int i) { return scores.at[i]; }, peak, task.query, plan.scale);
    if (key_of(peak) < floor || selection >= task.rows || first_column >= task.columns)
      return;
    maximum = threadIdx.x % Fragment::LANES == group ? key_of(peak) : maximum;
    float *const to = static_cast<float *>(const_cast<void *>(task.data)) +
                      selection * task.row_stride + first_column;
#pragma unroll
    for (int i = 0; i < GROUP_ELEMENTS; i += 2)
      *reinterpret_cast<float2 *>(to + Fragment::column_in_block(i)) = {x.at[i], x.at[i + 1]};
  }
};

template <topk_type Type>
__device__ __forceinline__ void multiply_boxes(const topk_task &task, const Plan &plan,
                                               Pipeline &pipeline) {
  const unsigned warp = warp::from_lane(block::warp_index(), 0); // known to be uniform
  const unsigned warpgroup_row = warp / (block::WARPGROUP_THREADS / 32) * block::WARPGROUP_ROWS;
  unsigned step = 0;
  Fragment product = {};
  plan.for_each_tile([&](GemmTile tile) {
    FirstPass passes[] = {{task, tile.first_row + product.row_in_block(0)},
                          {task, tile.first_row + product.row_in_block(1)}};
#pragma unroll 1
    for (unsigned box = 0; box < plan.boxes; box++, step++) {
      const unsigned stage = step % STAGES;
      const unsigned from = pipeline.address_of(stage);
      if (box == plan.boxes / 4 && threadIdx.x == 0)
        atomicAdd(&pipeline.tiles_under_way, 1);
      if (box == (plan.boxes - 1) * 3 / 4) {
        passes[0].read_floor(plan, tile);
        passes[1].read_floor(plan, tile);
      }
      pipeline.full[stage].wait(step / STAGES);
      if (tile.first_row + warpgroup_row < task.rows)
        product.multiply<Type>(from + warpgroup_row * block::BOX_LINE_BYTES, from + INPUTS_BYTES,
                               box > 0);
      __syncwarp();
      if (warp::lane() == 0)
        pipeline.empty[stage].arrive();
    }
    if (tile.first_row + warp * Fragment::WARP_ROWS >= task.rows)
      return;
#pragma unroll 1 // As a loop, this code stays in the instruction cache.
    for (int group = 0; group < GROUPS; group++) {
      const unsigned column = tile.first_column + group * GROUP_COLUMNS;
      Group x;
      take_group(plan.layer, task.query.smallest, product, group, column, x);
      passes[0].add(task, plan, group, column, x[0]);
      passes[1].add(task, plan, group, column, x[1]);
    }
    passes[0].put(task, plan, tile);
    passes[1].put(task, plan, tile);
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
      pipeline.empty[stage].start(MULTIPLYING_WARPS);
    }
    pipeline.tiles_under_way = 0;
  }
  __syncthreads();
  wait_for_previous_kernel();
  if (block::warp_index() >= MULTIPLYING_WARPS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 32 * MULTIPLYING_WARPS)
      copy_boxes(plan, pipeline);
    else if (block::warp_index() > MULTIPLYING_WARPS)
      raise_floors(plan, static_cast<unsigned>(given.query.k), pipeline);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    multiply_boxes<Type>(contiguous(specialized<TOPK_F32>(given)), plan, pipeline);
  }
#else
  __trap(); // NVCCFLAGS may name more targets, whose code is never chosen.
#endif
}

// Unlike a memset, this kernel lets the GEMM start while it runs.
__global__ void clear_kernel(uint4 *vectors, int64_t count) {
  wait_for_previous_kernel();
  if (thread_in_grid() < count)
    vectors[thread_in_grid()] = {};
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

int64_t tiles_of(const topk_linear &layer) {
  return topk_ceil_div(layer.rows, TILE_ROWS) * topk_ceil_div(layer.columns, GEMM_SEGMENT_COLUMNS);
}

} // namespace

bool suits_fused_gemm(const Device &device, const topk_linear &layer, const topk_task &task) {
  const int64_t k = task.query.k;
  return device.is_hopper && topk_type_size(layer.type) == 2 && !task.targets &&
         are_rows_aligned(layer.inputs, 2 * layer.input_stride) &&
         are_rows_aligned(layer.weights, 2 * layer.weight_stride) && k < STRIDED_MAXIMA &&
         layer.columns >= tuning::MIN_GEMM_COLUMNS_PER_WINNER * topk_max(k, tuning::MIN_GEMM_K) &&
         tiles_of(layer) >= tuning::MIN_GEMM_TILES_PER_MULTIPROCESSOR * device.multiprocessors &&
         (layer.depth <= tuning::MAX_GEMM_DEPTH || layer.rows <= TILE_ROWS);
}

topk_status multiply_with_first_pass(topk_context *context, const topk_linear &layer,
                                     topk_task *task) {
  Plan plan = {};
  TOPK_TRY(map_matrix(context, layer.weights, layer.columns, layer.depth, layer.weight_stride,
                      GEMM_SEGMENT_COLUMNS, &plan.weights));
  const Segments sizes = Segments::of_gemm(*task, 0);
  const int64_t vectors =
      topk_ceil_div(layer.rows * (STRIDED_MAXIMA + 1) * sizeof(Key), sizeof(uint4));
  uint4 *cleared = nullptr;
  TOPK_TRY(lay_out_scratch(context, TOPK_SLOT_BLAS, [&](Arena &arena) {
    task->group_maxima = arena.take<Key>(layer.rows * sizes.groups);
    task->segment_sums = arena.take<Sums<TOPK_F32>>(layer.rows * sizes.count);
    cleared = arena.take<uint4>(vectors);
  }));
  TOPK_TRY(launch(context, clear_kernel, {topk_ceil_div(vectors, 1024), 1024, 0, true}, cleared,
                  vectors));
  plan.strided_maxima = &cleared->x;
  plan.floors = plan.strided_maxima + layer.rows * STRIDED_MAXIMA;
  plan.box_rows = static_cast<unsigned>(topk_min(layer.rows, TILE_ROWS));
  TOPK_TRY(map_matrix(context, layer.inputs, layer.rows, layer.depth, layer.input_stride,
                      plan.box_rows, &plan.inputs));
  plan.layer = layer;
  plan.segments = Segments::of_gemm(*task, 0);
  plan.scale = scale_of<TOPK_F32>(task->query);
  plan.height = static_cast<unsigned>(topk_ceil_div(layer.rows, TILE_ROWS));
  plan.boxes = static_cast<unsigned>(topk_ceil_div(layer.depth, block::BOX_DEPTH));
  const Grid grid = {topk_min(tiles_of(layer), device_of(context).multiprocessors), THREADS,
                     STAGES * STAGE_BYTES, true};
  return launch(context, layer.type == TOPK_BF16 ? gemm_kernel<TOPK_BF16> : gemm_kernel<TOPK_F16>,
                grid, plan, *task);
}

} // namespace topk
