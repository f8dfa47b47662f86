#include "sort.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <utility>

namespace topk {
namespace {

__global__ void offsets_kernel(int *offsets, int count, int length) {
  for (int64_t list = thread_in_grid(); list <= count; list += threads_in_grid())
    offsets[list] = static_cast<int>(list) * length;
}

} // namespace

template <class Key>
topk_status sort_lists(topk_context *context, Lists<Key> *lists, Lists<Key> *spare, int count,
                       int length, int idle_key_bits) {
  // The segmented sort gives a list one block, so a few long ones are faster one at a time.
  const bool one_by_one = count < device_of(context).multiprocessors && length / count > 5000;
  int *offsets = nullptr;
  size_t bytes = 0;
  bool traded = false;
  const auto sort = [&](void *temporary, int64_t first) {
    cub::DoubleBuffer<Key> keys(lists->keys + first, spare->keys + first);
    cub::DoubleBuffer<unsigned> columns(lists->columns + first, spare->columns + first);
    constexpr int end_bit = 8 * sizeof(Key);
    const cudaError_t error =
        one_by_one
            ? cub::DeviceRadixSort::SortPairsDescending(temporary, bytes, keys, columns, length,
                                                        idle_key_bits, end_bit, stream_of(context))
            : cub::DeviceSegmentedRadixSort::SortPairsDescending(
                  temporary, bytes, keys, columns, count * length, count, offsets,
                  offsets ? offsets + 1 : offsets, idle_key_bits, end_bit, stream_of(context));
    traded = keys.selector == 1;
    return check(context, error, "sort on the GPU");
  };

  TOPK_TRY(sort(nullptr, 0));
  char *temporary = nullptr;
  TOPK_TRY(carve_scratch(context, TOPK_SLOT_BACKEND, [&](Carver &carver) {
    offsets = carver.take<int>(count + 1);
    temporary = carver.take<char>(static_cast<int64_t>(bytes));
  }));
  if (!one_by_one)
    TOPK_TRY(launch(context, offsets_kernel, stepping_grid(count + 1), offsets, count, length));
  for (int64_t list = 0; list < (one_by_one ? count : 1); list++)
    TOPK_TRY(sort(temporary, list * length));
  if (traded)
    std::swap(*lists, *spare);
  return TOPK_OK;
}

template topk_status sort_lists(topk_context *, Lists<unsigned> *, Lists<unsigned> *, int, int, int);
template topk_status sort_lists(topk_context *, Lists<unsigned long long> *,
                                Lists<unsigned long long> *, int, int, int);

} // namespace topk
