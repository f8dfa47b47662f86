#include "chunks.cuh"

#include "batch.cuh"
#include "block/stream.cuh"

namespace topk {
namespace {

constexpr int THREADS = 256;
constexpr int TILE_SHIFT = 7;
static_assert(TILE_VECTORS == 1 << TILE_SHIFT);

template <topk_type Type>
__device__ KeyOf<Type> *maxima_of(const Chunks &chunks, int64_t selection) {
  return static_cast<KeyOf<Type> *>(chunks.maxima) + selection * chunks.groups;
}

// What the compiler may know of a task. The last two gather their tiles, which takes more
// registers.
enum class Form { PLAIN, CONTIGUOUS, WITH_BLOCK, WITH_IDS };

constexpr int blocks_at_once(topk_type type, Form form) {
  return type == TOPK_F64 || form == Form::WITH_IDS ? 2 : form == Form::WITH_BLOCK ? 3 : 4;
}

// A block a chunk.
template <topk_type Type, Form Known>
__global__ void __launch_bounds__(THREADS, blocks_at_once(Type, Known))
    stream_kernel(const __grid_constant__ topk_task given, const Span span, const Chunks chunks,
                  const Scale<RealOf<Type>> scale) {
  take_turn();
  topk_task task = folded<Type, Known == Form::PLAIN>(given);
  task.column_stride = 1;
  if constexpr (Known != Form::WITH_BLOCK)
    task.offsets = task.indices = nullptr;
  if constexpr (Known != Form::WITH_IDS)
    task.column_ids = nullptr;
  const unsigned selection = blockIdx.x / chunks.count;
  const unsigned tiles = 1U << (chunks.chunk_shift - TILE_SHIFT);
  const unsigned first_tile = blockIdx.x % chunks.count * tiles;
  const Row<Type> row(task, span.first + selection, LINE_ALIGNMENT);
  const unsigned first_group = (first_tile >> chunks.run_shift) * 32;
  const unsigned end_group = min(first_group + (tiles >> chunks.run_shift) * 32,
                                 block::group_count(row.vectors(), chunks.run_shift));
  // Maxima leave together at the end: scattered small writes would slow the reads.
  auto *const maxima = reinterpret_cast<KeyOf<Type> *>(dynamic_shared());
  Tiles<Type, Known == Form::WITH_BLOCK || Known == Form::WITH_IDS> own(
      row, first_tile + block::warp_index(), first_tile + tiles, block::warp_count());
  const block::Totals<Type> totals =
      block::stream(row, own, {first_tile, 0}, scale, chunks.run_shift, maxima,
                    (tiles >> chunks.run_shift) * 32, [](const auto &...) {});
  block::BlockSums<Type>::add(totals.sums, task.query, scale);
  __syncthreads();
  for (unsigned group = first_group + threadIdx.x; group < end_group; group += blockDim.x)
    maxima_of<Type>(chunks, selection)[group] = maxima[group - first_group];
  if (block::warp_index() == 0) {
    const Sums<Type> sums = block::BlockSums<Type>::total(task.query, scale);
    if (threadIdx.x == 0)
      static_cast<Sums<Type> *>(chunks.sums)[blockIdx.x] = sums;
  }
}

// A thread a chunk, and a piece a group. Neighbours take neighbouring selections, so that their
// loads coalesce.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS)
    stream_strided_kernel(const __grid_constant__ topk_task task, const Span span,
                          const Chunks chunks, const Scale<RealOf<Type>> scale) {
  constexpr int piece = Vector<Type>::length * block::PIECE_VECTORS;
  take_turn();
  const int64_t chunk = thread_in_grid() / span.count;
  const int64_t selection = thread_in_grid() % span.count;
  if (chunk >= chunks.count)
    return;
  const Selection<Type> row(task, span.first + selection);
  const auto target = Threshold<Type>::of_target(row, 0);
  const unsigned chunk_columns = Vector<Type>::length << chunks.chunk_shift;
  const unsigned first = static_cast<unsigned>(chunk) * chunk_columns;
  Sums<Type> sums = Sums<Type>::empty();
#pragma unroll 1
  for (unsigned column = first; column < min(first + chunk_columns, row.columns); column += piece) {
    const auto scores = Batch<Type, piece>::load(row, column).scores(row);
    scores.add_to(sums, column, task.query, scale, target);
    maxima_of<Type>(chunks, selection)[column / piece] = key_of(scores.peak());
  }
  static_cast<Sums<Type> *>(chunks.sums)[selection * chunks.count + chunk] = sums;
}

template <topk_type Type>
topk_status run(topk_context *context, topk_task task, Span span, const Chunks &chunks) {
  // This pass needs a block's indices for nothing else.
  if (!task.lengths && !task.targets)
    task.indices = nullptr;
  const auto scale = scale_of<Type>(task.query);
  const int64_t all_chunks = span.count * chunks.count;
  if (task.column_stride > 1)
    return launch(context, stream_strided_kernel<Type>,
                  {topk_ceil_div(all_chunks, THREADS), THREADS, 0, true}, task, span, chunks,
                  scale);
  const int64_t tiles = int64_t{1} << (chunks.chunk_shift - TILE_SHIFT);
  const Grid grid = {all_chunks, static_cast<int>(topk_min(32 * tiles, THREADS)),
                     (tiles >> chunks.run_shift) * 32 * int64_t{sizeof(KeyOf<Type>)}, true};
  return launch(context,
                task.column_ids                      ? stream_kernel<Type, Form::WITH_IDS>
                : is_mapped(task)                    ? stream_kernel<Type, Form::WITH_BLOCK>
                : is_plain_but_for_temperature(task) ? stream_kernel<Type, Form::PLAIN>
                                                     : stream_kernel<Type, Form::CONTIGUOUS>,
                grid, task, span, chunks, scale);
}

} // namespace

Chunks Chunks::plan(const Device &device, const topk_task &task, int64_t selections, int64_t k) {
  const int64_t vectors = vectors_spanned(task, LINE_ALIGNMENT);
  const auto groups = [&](int run_shift) {
    return block::group_count(static_cast<unsigned>(vectors), run_shift);
  };
  const bool strided = task.column_stride > 1;
  // Chunks are as large as still fills the GPU, within what Sums can add up.
  const int64_t workers = device.multiprocessors * (strided ? 1024 : 4);
  const int filling = ceil_log2(topk_ceil_div(vectors * selections, workers));
  Chunks chunks = {};
  chunks.chunk_shift = static_cast<int>(
      strided ? clamp(filling, 4, 9)
              : clamp(filling, TILE_SHIFT + 2, TILE_SHIFT + tuning::MAX_CHUNK_TILES_SHIFT));
  // Larger groups leave fewer maxima to write and search, but more to read again.
  while (!strided && chunks.run_shift < chunks.chunk_shift - TILE_SHIFT &&
         groups(chunks.run_shift) >
             topk_max(tuning::FEW_GROUPS, tuning::WRITTEN_GROUPS_A_PIECE * k << chunks.run_shift))
    chunks.run_shift++;
  chunks.count = static_cast<unsigned>(topk_ceil_div(vectors, 1 << chunks.chunk_shift));
  chunks.groups = groups(chunks.run_shift);
  return chunks;
}

topk_status stream_chunks(topk_context *context, const topk_task &task, Span span,
                          const Chunks &chunks) {
  return with_type(task.query.type,
                   [&](auto type) { return run<type>(context, task, span, chunks); });
}

} // namespace topk
