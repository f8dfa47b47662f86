// CUB's stable radix sort, compiled once because it is slow to build.
#ifndef TOPK_SORT_CUH
#define TOPK_SORT_CUH

#include "device.cuh"

namespace topk {

// Lists of equal length, end to end, with fewer than 2^31 entries in all. An entry's place holds
// its column, and above that its list's number, inverted so that list 0 sorts first.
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
                       int idle_key_bits);

} // namespace topk

#endif
