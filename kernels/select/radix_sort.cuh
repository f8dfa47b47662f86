// CUB's stable radix sort is slow to build, so it is compiled once, behind this header.
#ifndef TOPK_SELECT_RADIX_SORT_CUH
#define TOPK_SELECT_RADIX_SORT_CUH

#include "base/device.cuh"

namespace topk {

// The lists have equal length, lie end to end, and have fewer than 2^31 entries in all. An entry's
// place holds its column, and above that its list's number, inverted so that list 0 sorts first.
template <class Key>
struct Lists {
  Key *keys;
  unsigned *places;
  unsigned length;
  int column_bits;

  __device__ void put(unsigned list, unsigned rank, Key key, unsigned column) const {
    keys[list * length + rank] = key;
    places[list * length + rank] = ~list << column_bits | column_in(column);
  }
  __device__ Key key(unsigned list, unsigned rank) const { return keys[list * length + rank]; }
  __device__ unsigned column(unsigned list, unsigned rank) const {
    return column_in(places[list * length + rank]);
  }

private:
  __device__ unsigned column_in(unsigned place) const { return place & ((1U << column_bits) - 1); }
};

// Sorts each list, largest key first. The two sets of buffers may trade places.
template <class Key>
topk_status sort_lists(topk_context *context, Lists<Key> *lists, const Lists<Key> &spare, int count,
                       int unused_key_bits);

} // namespace topk

#endif
