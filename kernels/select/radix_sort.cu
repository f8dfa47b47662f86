#include "select/radix_sort.cuh"

#include <cub/device/device_radix_sort.cuh>

namespace topk {
namespace {

template <class Key, class Value>
topk_status sort_pairs(topk_context *context, cub::DoubleBuffer<Key> &keys,
                       cub::DoubleBuffer<Value> &values, int count, int first_bit, int end_bit) {
  size_t bytes = 0;
  cudaGetLastError(); // CUB would take an error that the caller has handled for its own.
  const auto sort = [&](void *temporary) {
    return check(context,
                 cub::DeviceRadixSort::SortPairsDescending(temporary, bytes, keys, values, count,
                                                           first_bit, end_bit, stream_of(context)),
                 "sort on the GPU");
  };
  TOPK_TRY(sort(nullptr));
  void *temporary = nullptr;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_BACKEND, static_cast<int64_t>(bytes), &temporary));
  return sort(temporary);
}

} // namespace

// Sorting all entries by key and then by list beats the segmented sort, which gives a list one
// block.
template <class Key>
topk_status sort_lists(topk_context *context, Lists<Key> *lists, const Lists<Key> &spare, int count,
                       int unused_key_bits) {
  cub::DoubleBuffer<Key> keys(lists->keys, spare.keys);
  cub::DoubleBuffer<unsigned> places(lists->places, spare.places);
  const int entries = count * static_cast<int>(lists->length);
  TOPK_TRY(sort_pairs(context, keys, places, entries, unused_key_bits, 8 * sizeof(Key)));
  if (count > 1)
    TOPK_TRY(sort_pairs(context, places, keys, entries, lists->column_bits,
                        lists->column_bits + ceil_log2(count)));
  lists->keys = keys.Current();
  lists->places = places.Current();
  return TOPK_OK;
}

template topk_status sort_lists(topk_context *, Lists<unsigned> *, const Lists<unsigned> &, int,
                                int);
template topk_status sort_lists(topk_context *, Lists<unsigned long long> *,
                                const Lists<unsigned long long> &, int, int);

} // namespace topk
