// CUB's stable radix sort, compiled once because it is slow to build.
#ifndef TOPK_SORT_CUH
#define TOPK_SORT_CUH

#include "device.cuh"

namespace topk {

// Lists of equal length, end to end, with fewer than 2^31 entries in all.
template <class Key>
struct Lists {
  Key *keys;
  unsigned *columns;
};

// Sorts each list, largest key first. The two sets of buffers may trade places.
template <class Key>
topk_status sort_lists(topk_context *context, Lists<Key> *lists, Lists<Key> *spare, int count,
                       int length, int idle_key_bits);

} // namespace topk

#endif
