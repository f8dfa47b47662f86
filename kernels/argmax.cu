// The first element in the order, of rows of any length. Blocks that share a row leave their best
// items in scratch memory, and the last to arrive ends the row.
#include "block/emit.cuh"
#include "row.cuh"
#include "select.cuh"
#include "tuning.cuh"
#include "warp/sums.cuh"

namespace topk {
namespace {

constexpr int MAX_THREADS = 1024;

template <topk_type Type>
struct Plan {
  int64_t first_selection;
  unsigned tiles;
  unsigned shares; // blocks a selection
  ItemOf<Type> *bests;
  unsigned *tickets;
};

template <topk_type Type>
__device__ __forceinline__ ItemOf<Type> best_of_thread(const Row<Type> &row, const Plan<Type> &plan) {
  KeyOf<Type> best = 0;
  Vector<Type> holder = {};
  unsigned holder_index = 0;
  const unsigned first = blockIdx.x % plan.shares * block::warp_count() + block::warp_index();
  row.for_each_tile(first, plan.tiles, plan.shares * block::warp_count(), warp::lane(),
                    [&](const Tile<Type> &tile, unsigned index) {
#pragma unroll
                      for (int i = 0; i < TILE_DEPTH; i++) {
                        const KeyOf<Type> peak = tile.vectors[i].peak_key();
                        if (peak > best) {
                          best = peak;
                          holder = tile.vectors[i];
                          holder_index = index * TILE_VECTORS + 32 * i;
                        }
                      }
                    });
  int within = 0;
#pragma unroll
  for (int i = Vector<Type>::length - 1; i >= 0; i--)
    within = holder.key(i) == best ? i : within;
  return Items<Type>{0}.make(best, (holder_index + warp::lane()) * Vector<Type>::length + within);
}

template <topk_type Type>
__global__ void __launch_bounds__(MAX_THREADS)
    argmax_kernel(const __grid_constant__ topk_task task, const __grid_constant__ Plan<Type> plan) {
  using Item = ItemOf<Type>;
  const unsigned selection = blockIdx.x / plan.shares;
  const Row<Type> row(task, plan.first_selection + selection, LINE_ALIGNMENT);
  Item best = block::reduce(best_of_thread(row, plan), warp::Max{});
  if (block::warp_index() != 0)
    return;
  if (plan.shares > 1) {
    bool is_last = false;
    if (threadIdx.x == 0) {
      plan.bests[blockIdx.x] = best;
      __threadfence();
      is_last = atomicInc(plan.tickets + selection, plan.shares - 1) == plan.shares - 1;
    }
    if (!warp::from_lane(is_last, 0))
      return;
    __threadfence();
#pragma unroll 8
    for (unsigned share = threadIdx.x; share < plan.shares; share += 32)
      best = warp::Max{}(best, plan.bests[selection * plan.shares + share]);
    best = warp::reduce(best, warp::Max{});
  }
  if (threadIdx.x != 0)
    return;
  const KeyOf<Type> key = Items<Type>::key(best);
  const topk_entry entry =
      key ? row.entry(key, Items<Type>{0}.position(best) - row.head) : topk_no_entry();
  const topk_place place = row.at.place(task);
  const topk_summary summary = Sums<Type>::empty().summary(row, key != 0);
  topk_put_entry(&task.query, &task.sink, place, 0, entry,
                 topk_normalizer_of(&task.query, entry.value, 1));
  topk_put_summary(&task.query, &task.sink, place, &summary, entry);
}

} // namespace

topk_status select_argmax(topk_context *context, const topk_task &task, Span span) {
  const Device &device = device_of(context);
  const int64_t tiles = topk_ceil_div(vectors_spanned(task, LINE_ALIGNMENT), TILE_VECTORS);
  const int64_t warps_in_gpu = int64_t{32} * device.multiprocessors;
  // Many rows want several tiles a warp; few rows want all of their loads in flight at once.
  const int64_t warps = topk_min(topk_max(tiles / 8, warps_in_gpu / span.count), tiles);
  const bool is_shared = span.count <= topk_min(TICKET_COUNT, warps_in_gpu / 8) && tiles > knob("K_ALONE", 64);
  const int64_t block_warps = knob("K_THREADS", 32 * clamp(warps, 1, is_shared || span.count > device.multiprocessors ? 8 : 32)) / 32;
  const int64_t shares = is_shared ? clamp(warps / block_warps, 1, topk_max(knob("K_WAVES", 1) * warps_in_gpu / block_warps / span.count, 1)) : 1;
  return with_type(task.query.type, [&](auto type) {
    Plan<type> plan = {span.first, static_cast<unsigned>(tiles), static_cast<unsigned>(shares),
                       nullptr, device.tickets};
    if (shares > 1)
      TOPK_TRY(carve_scratch(context, TOPK_SLOT_BACKEND, [&](Carver &carver) {
        plan.bests = carver.take<ItemOf<type>>(span.count * shares);
      }));
    return launch(context, argmax_kernel<type>,
                  {span.count * shares, static_cast<int>(32 * block_warps)}, task, plan);
  });
}

} // namespace topk
