// The argmax kernel finds the first element in the order, in rows of any length. Blocks that share
// a row post their best items to whichever of them starts last. That block can wait for the others,
// because they are all running.
#include "base/tuning.cuh"
#include "block/emit.cuh"
#include "select/launchers.cuh"
#include "warp/sums.cuh"
#include "warp/tiles.cuh"

namespace topk {
namespace {

constexpr int MAX_THREADS = 256;

struct Plan {
  int64_t first_selection;
  unsigned blocks; // for each selection
  Mailbox *mailboxes;
};

template <class Item>
constexpr int WORDS = sizeof(Item) == 8 ? 2 : 3;

// Each word carries its own mark, so neither side needs a fence.
template <class Item>
__device__ __forceinline__ void post(volatile Mailbox &mailbox, Item item) {
#pragma unroll
  for (int i = 0; i < WORDS<Item>; i++)
    mailbox.words[i] = 1ULL << 32 | static_cast<unsigned>(item >> 32 * i);
}

template <class Item>
__device__ __forceinline__ Item receive(volatile Mailbox &mailbox) {
  Item item;
  for (unsigned long long marks = 0; !marks;) {
    item = 0;
    marks = 1ULL << 32;
#pragma unroll
    for (int i = 0; i < WORDS<Item>; i++) {
      const unsigned long long word = mailbox.words[i];
      item |= Item{static_cast<unsigned>(word)} << 32 * i;
      marks &= word;
    }
  }
#pragma unroll
  for (int i = 0; i < WORDS<Item>; i++)
    mailbox.words[i] = 0;
  return item;
}

template <topk_type Type>
__device__ __forceinline__ ItemOf<Type> best_of_thread(const Row<Type> &row, const Plan &plan) {
  KeyOf<Type> best = 0;
  Vector<Type> holder = {};
  unsigned holder_index = 0;
  unsigned holder_present = 0;
  const unsigned first = blockIdx.x % plan.blocks * block::warp_count() + block::warp_index();
  const Tiles tiles = {first, row.tiles(), plan.blocks * block::warp_count()};
  tiles.for_each(row, tiles.load_start(row), [&](const Tile<Type> &tile, unsigned index) {
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      const KeyOf<Type> peak = key_of(tile.vectors[i].peak());
      if (peak > best && (tile.present & tile.mask_of_vector(i))) {
        best = peak;
        holder = tile.vectors[i];
        holder_present = tile.present >> tile.bit_of(i, 0);
        holder_index = index * TILE_VECTORS + 32 * i;
      }
    }
  });
  int within = 0;
#pragma unroll
  for (int i = Vector<Type>::length - 1; i >= 0; i--)
    within = holder.key(i) == best && holder_present >> Tile<Type>::bit_of(0, i) & 1 ? i : within;
  return Items<Type>{0}.make(best, (holder_index + warp::lane()) * Vector<Type>::length + within);
}

template <topk_type Type, bool Plain>
__global__ void __launch_bounds__(MAX_THREADS, 4)
    argmax_kernel(const __grid_constant__ topk_task given, const __grid_constant__ Plan plan) {
  using Item = ItemOf<Type>;
  wait_for_previous_kernel();
  const topk_task task = contiguous(specialized<Type, Plain>(given));
  const unsigned selection = blockIdx.x / plan.blocks;
  const Row<Type> row(task, plan.first_selection + selection, LINE_ALIGNMENT);
  Mailbox *const mailboxes = plan.mailboxes + selection * plan.blocks;
  // The count wraps to 0 for the next launch, and its latency hides behind the row's loads.
  const unsigned earlier =
      plan.blocks > 1 && threadIdx.x == 0 ? atomicInc(&mailboxes->started, plan.blocks - 1) : 0;
  Item best = block::reduce(best_of_thread(row, plan), warp::Max{});
  if (block::warp_index() != 0)
    return;
  if (plan.blocks > 1) {
    const unsigned own = warp::from_lane(earlier, 0);
    if (own < plan.blocks - 1) {
      if (threadIdx.x == 0)
        post(mailboxes[own], best);
      return;
    }
    for (unsigned part = threadIdx.x; part < own; part += 32)
      best = warp::Max{}(best, receive<Item>(mailboxes[part]));
    best = warp::reduce(best, warp::Max{});
  }
  if (threadIdx.x != 0)
    return;
  const KeyOf<Type> key = Items<Type>::key(best);
  const topk_entry entry =
      key ? row.entry(key, Items<Type>{0}.position(best) - row.head) : topk_no_entry(&task.query);
  const topk_place place = row.at.place(task);
  const topk_summary summary = Sums<Type>::empty().summary(row, key != 0);
  topk_put_entry(&task.query, &task.sink, place, 0, entry,
                 topk_normalizer_of(&task.query, topk_compared(&task.query, entry), 1));
  topk_put_summary(&task.query, &task.sink, place, &summary, entry,
                   key && !topk_is_padding(&task.query, entry));
}

} // namespace

topk_status select_argmax(topk_context *context, const topk_task &task, Span span) {
  const Device &device = device_of(context);
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, LINE_ALIGNMENT), TILE_VECTORS);
  const int64_t warps_in_gpu = int64_t{32} * device.multiprocessors;
  // Many rows want several tiles a warp; few rows want all of their loads in flight at once.
  const int64_t warps =
      topk_min(topk_max(tiles / tuning::TILES_PER_WARP, warps_in_gpu / span.count), tiles);
  const bool is_shared =
      span.count <= warps_in_gpu / 8 && tiles > tuning::MAX_ARGMAX_TILES_OF_ONE_BLOCK;
  const int64_t block_warps =
      clamp(warps, 1,
            is_shared && tiles <= tuning::MAX_ARGMAX_TILES_OF_SMALL_BLOCKS ? 4 : MAX_THREADS / 32);
  const int64_t blocks_at_once = topk_min(warps_in_gpu / block_warps, MAILBOX_COUNT);
  const int64_t blocks =
      is_shared ? topk_max(topk_min(warps / block_warps, blocks_at_once / span.count), 1) : 1;
  return with_type(task.query.type, [&](auto type) {
    const Plan plan = {span.first, static_cast<unsigned>(blocks), device.mailboxes};
    return launch(context, is_plain(task) ? argmax_kernel<type, true> : argmax_kernel<type, false>,
                  {span.count * blocks, static_cast<int>(32 * block_warps), 0, true}, task, plan);
  });
}

} // namespace topk
