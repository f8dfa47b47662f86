#include "chunks.cuh"

#include "batch.cuh"
#include "block/stream.cuh"
#include "estimate.cuh"
#include "mapped_rows.cuh"
#include "warp/threshold.cuh"

namespace topk {
namespace {

constexpr int THREADS = 256;
constexpr int TILE_SHIFT = 7;
static_assert(TILE_VECTORS == 1 << TILE_SHIFT);

// What the compiler may know of a task. The last two gather their tiles, which takes more
// registers.
enum class Form { PLAIN, CONTIGUOUS, WITH_BLOCK, WITH_IDS };

template <topk_type Type, Form Known>
using ReaderOf =
    std::conditional_t<Known == Form::WITH_BLOCK, RowOfBlock<Type>,
                       std::conditional_t<Known == Form::WITH_IDS, RowWithIds<Type>, Row<Type>>>;

constexpr int blocks_at_once(topk_type type, Form form) {
  return type == TOPK_F64 || (form == Form::WITH_IDS && type != TOPK_F32) ? 3 : 4;
}

// A block's part of a row.
template <topk_type Type, class Reader>
struct Chunk {
  const Reader &row;
  const Chunks &chunks;
  unsigned selection;
  unsigned first_tile;
  unsigned tiles;

  template <class Visit>
  __device__ __forceinline__ RealOf<Type> stream(const Scale<RealOf<Type>> &scale,
                                                 KeyOf<Type> *maxima, unsigned groups,
                                                 Visit visit) const {
    const Tiles own = {first_tile + block::warp_index(), min(first_tile + tiles, row.tiles()),
                       blockDim.x / 32};
    const block::Totals<Type> totals =
        block::stream(row, own, own.load_start(row), {first_tile, 0}, scale,
                      groups ? chunks.run_shift : 0, maxima, groups, visit);
    block::BlockSums<Type>::add(totals.sums, row.task.query, scale);
    return totals.maximum;
  }

  // Maxima leave together at the end: scattered small writes would slow the reads.
  __device__ __forceinline__ void find_maxima(const Scale<RealOf<Type>> &scale) const {
    auto *const maxima = reinterpret_cast<KeyOf<Type> *>(dynamic_shared());
    const unsigned groups = (tiles >> chunks.run_shift) * 32;
    stream(scale, maxima, groups, [](const auto &...) {});
    __syncthreads();
    const unsigned first = (first_tile >> chunks.run_shift) * 32;
    const unsigned end = min(first + groups, block::group_count(row.vectors(), chunks.run_shift));
    for (unsigned group = first + threadIdx.x; group < end; group += blockDim.x)
      chunks.maxima_of<Type>(selection)[group] = maxima[group - first];
  }

  // So do candidates, unless they are many: the row's counter takes one addition at a time.
  __device__ __forceinline__ void find_candidates(const Scale<RealOf<Type>> &scale) const {
    __shared__ ItemOf<Type> held[2 * THREADS];
    __shared__ unsigned offered, first;
    __shared__ KeyOf<Type> top;
    constexpr unsigned room = 2 * THREADS;
    Estimate<Type> &estimate = static_cast<Estimate<Type> *>(chunks.estimates)[selection];
    ItemOf<Type> *const candidates = chunks.candidates_of<Type>(selection);
    const auto format = Items<Type>::below(row.positions());
    // This load waits in line with the additions to the row's counter.
    const KeyOf<Type> reached =
        chunks.strided_maxima ? *static_cast<volatile KeyOf<Type> *>(&estimate.reached) : 0;
    auto threshold = Threshold<Type>::of_item(format, estimate.floor);
    if (reached > threshold.key)
      threshold = {reached, threshold.NO_END};
    if (threadIdx.x == 0)
      top = offered = 0;
    __syncthreads();
    const RealOf<Type> least = fmin(score_of(threshold.key), RealOf<Type>{INFINITY});
    const RealOf<Type> highest = stream(
        scale, nullptr, 0, [&](const Tile<Type> &tile, unsigned index, RealOf<Type> maximum) {
          const auto items = block::items_of(tile, format, vectors_of(index));
          unsigned mask = maximum < least ? 0 : threshold.admitted(tile, vectors_of(index));
          if (mask)
            mask = block::append(held, &offered, room, mask, items);
          if (mask)
            block::append(candidates, &estimate.candidates, chunks.capacity, mask, items);
          __syncwarp();
        });
    if (!(highest < least))
      atomicMax(&top, key_of(highest));
    __syncthreads();
    const unsigned count = min(offered, room);
    if (count == 0)
      return;
    if (threadIdx.x == 0) {
      atomicMax(&estimate.top, top);
      first = atomicAdd(&estimate.candidates, count);
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count && first + i < chunks.capacity; i += blockDim.x)
      candidates[first + i] = held[i];
    if (chunks.strided_maxima && block::warp_index() == block::warp_count() - 1)
      raise_threshold(estimate, top);
  }

  // A sample of a huge row is coarse. The chunks that are done give later ones a finer threshold.
  __device__ __forceinline__ void raise_threshold(Estimate<Type> &estimate, KeyOf<Type> top) const {
    auto *const maxima =
        static_cast<KeyOf<Type> *>(chunks.strided_maxima) + selection * warp::STRIDED_MAXIMA;
    if (warp::lane() == 0)
      atomicMax(maxima + blockIdx.x % warp::STRIDED_MAXIMA, top);
    const KeyOf<Type> reached = warp::threshold_of_strided<Type>(maxima, row.task.query.k);
    if (warp::lane() == 0)
      atomicMax(&estimate.reached, reached);
  }
};

// A block a chunk.
template <topk_type Type, Form Known, bool Collects = true>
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
  ReaderOf<Type, Known> row(task, span.first + selection, LINE_ALIGNMENT);
  const Chunk<Type, ReaderOf<Type, Known>> chunk = {row, chunks, selection,
                                                    blockIdx.x % chunks.count * tiles, tiles};
  if constexpr (Known == Form::WITH_BLOCK)
    row.locate_tiles(chunk.first_tile, tiles);
  if constexpr (Collects)
    chunk.find_candidates(scale);
  else
    chunk.find_maxima(scale);
  if (block::warp_index() == 0) {
    const Sums<Type> sums = block::BlockSums<Type>::total(task.query, scale);
    if (threadIdx.x == 0)
      static_cast<Sums<Type> *>(chunks.sums)[blockIdx.x] = sums;
  }
}

// A thread a chunk. Neighbours take neighbouring selections, so that their loads coalesce.
template <topk_type Type>
__global__ void __launch_bounds__(THREADS, Type == TOPK_F32 ? 3 : 2)
    stream_strided_kernel(const __grid_constant__ topk_task given, const Span span,
                          const Chunks chunks, const Scale<RealOf<Type>> scale) {
  constexpr int piece = Vector<Type>::length * PIECE_VECTORS;
  take_turn();
  topk_task task = folded<Type>(given);
  task.offsets = task.indices = nullptr;
  const int64_t chunk = thread_in_grid() / span.count;
  const int64_t selection = thread_in_grid() % span.count;
  if (chunk >= chunks.count)
    return;
  const Selection<Type> row(task, span.first + selection);
  const auto target = Threshold<Type>::of_target(row, 0);
  const unsigned chunk_columns = Vector<Type>::length << chunks.chunk_shift;
  const unsigned first = static_cast<unsigned>(chunk) * chunk_columns;
  Sums<Type> sums = Sums<Type>::empty();
  const unsigned end = min(first + chunk_columns, row.columns);
  Estimate<Type> &estimate = static_cast<Estimate<Type> *>(chunks.estimates)[selection];
  const auto format = Items<Type>::below(row.columns);
  const auto threshold = Threshold<Type>::of_item(format, estimate.floor);
  KeyOf<Type> top = 0;
  auto next = Batch<Type, piece>::load(row, first);
#pragma unroll 1
  for (unsigned column = first; column < end; column += piece) {
    const auto scores = next.scores(row);
    scores.add_to(sums, column, task.query, scale, target);
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < piece; i++)
      mask |= threshold.admits(scores.key(i), column + i) ? 1U << i : 0;
    // These loads hide the wait for the counter.
    next = Batch<Type, piece>::load(row, column + piece < end ? column + piece : row.columns);
    top = max(top, mask ? key_of(scores.peak()) : 0);
    if (mask)
      block::append(chunks.candidates_of<Type>(selection), &estimate.candidates, chunks.capacity,
                    mask, [&](unsigned i) {
                      return format.make(key_of(row.score(row.value(column + i))), column + i);
                    });
  }
  if (top)
    atomicMax(&estimate.top, top);
  static_cast<Sums<Type> *>(chunks.sums)[selection * chunks.count + chunk] = sums;
}

// A mapped row always collects, since gathering its groups again would be slow.
template <topk_type Type>
auto kernel_for(const topk_task &task, bool collects) {
  if (is_mapped(task))
    return task.column_ids ? stream_kernel<Type, Form::WITH_IDS>
                           : stream_kernel<Type, Form::WITH_BLOCK>;
  if (has_plain_pass(task))
    return collects ? stream_kernel<Type, Form::PLAIN> : stream_kernel<Type, Form::PLAIN, false>;
  return collects ? stream_kernel<Type, Form::CONTIGUOUS>
                  : stream_kernel<Type, Form::CONTIGUOUS, false>;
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
  const Grid grid = {
      all_chunks, static_cast<int>(topk_min(32 * tiles, THREADS)),
      (chunks.groups ? tiles >> chunks.run_shift : 0) * 32 * int64_t{sizeof(KeyOf<Type>)}, true};
  return launch(context, kernel_for<Type>(task, chunks.estimates), grid, task, span, chunks, scale);
}

} // namespace

Chunks Chunks::plan(const Device &device, const topk_task &task, int64_t selections) {
  const int64_t vectors = vectors_spanned(task, LINE_ALIGNMENT);
  const bool strided = task.column_stride > 1;
  // Chunks are as large as still fills the GPU, within what Sums can add up.
  const int64_t workers =
      device.multiprocessors * (strided ? tuning::STRIDED_CHUNKS_A_MULTIPROCESSOR : 4);
  const int filling = ceil_log2(topk_ceil_div(vectors * selections, workers));
  const int64_t size = topk_type_size(task.query.type);
  const int most_tiles_shift =
      tuning::MAX_CHUNK_TILES_SHIFT - (task.column_ids ? ceil_log2(1 + 8 / size) : 0);
  const int holding = floor_log2(vectors * tuning::WINNERS_A_CHUNK / task.query.k);
  Chunks chunks = {};
  chunks.chunk_shift = static_cast<int>(
      strided ? clamp(filling, 4, 9)
              : clamp(topk_min(filling, holding), TILE_SHIFT + 2, TILE_SHIFT + most_tiles_shift));
  chunks.count = static_cast<unsigned>(topk_ceil_div(vectors, 1 << chunks.chunk_shift));
  return chunks;
}

void Chunks::plan_groups(const topk_task &task, int64_t k) {
  const auto vectors = static_cast<unsigned>(vectors_spanned(task, LINE_ALIGNMENT));
  // Larger groups leave fewer maxima to write and search, but more to read again.
  while (run_shift < chunk_shift - TILE_SHIFT &&
         block::group_count(vectors, run_shift) >
             topk_max(tuning::FEW_GROUPS, tuning::WRITTEN_GROUPS_A_PIECE * k << run_shift))
    run_shift++;
  groups = block::group_count(vectors, run_shift);
}

Chunks Chunks::of_product(const topk_task &task, int64_t first_selection) {
  Chunks chunks = {};
  chunks.count = static_cast<unsigned>(topk_ceil_div(task.columns, PRODUCT_CHUNK_COLUMNS));
  chunks.groups =
      chunks.count *
      (PRODUCT_CHUNK_COLUMNS / Vector<TOPK_F32>::length / PIECE_VECTORS >> PRODUCT_RUN_SHIFT);
  chunks.run_shift = PRODUCT_RUN_SHIFT;
  chunks.sums = static_cast<Sums<TOPK_F32> *>(task.chunk_sums) + first_selection * chunks.count;
  chunks.maxima =
      static_cast<KeyOf<TOPK_F32> *>(task.group_maxima) + first_selection * chunks.groups;
  return chunks;
}

topk_status stream_chunks(topk_context *context, const topk_task &task, Span span,
                          const Chunks &chunks) {
  return with_type(task.query.type,
                   [&](auto type) { return run<type>(context, task, span, chunks); });
}

} // namespace topk
