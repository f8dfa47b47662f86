// Reads a selection as 16-byte vectors of scores, whatever its alignment, stride and skipped
// columns.
#ifndef TOPK_ROW_CUH
#define TOPK_ROW_CUH

#include "selection.cuh"

namespace topk {

// A warp reads a tile at a time: each lane has four vectors, 32 apart.
constexpr int TILE_DEPTH = 4;
constexpr int TILE_VECTORS = 32 * TILE_DEPTH;
// Long rows start their vectors at a cache line, and short ones at the least that a vector needs.
constexpr int LINE_ALIGNMENT = 128;
constexpr int VECTOR_ALIGNMENT = 16;

template <topk_type Type>
struct Vector {
  using Real = RealOf<Type>;
  static constexpr int length = Element<Type>::per_vector;
  static constexpr unsigned all = (1U << length) - 1;
  uint4 words;
  unsigned present; // a bit an element; the others have the score -inf

  __device__ __forceinline__ unsigned word(int i) const {
    const uint4 all_words = words;
    const unsigned low = i & 1 ? all_words.y : all_words.x;
    const unsigned high = i & 1 ? all_words.w : all_words.z;
    return i & 2 ? high : low;
  }

  static __device__ __forceinline__ float half_of(unsigned word, int high) {
    if constexpr (Type == TOPK_BF16)
      return __uint_as_float(high ? word & 0xffff0000U : word << 16);
    else
      return topk_widen_f16(static_cast<uint16_t>(high ? word >> 16 : word));
  }

  __device__ __forceinline__ Real operator[](int i) const {
    if constexpr (Type == TOPK_F64)
      return __hiloint2double(static_cast<int>(word(2 * i + 1)), static_cast<int>(word(2 * i)));
    else if constexpr (Type == TOPK_F32)
      return __uint_as_float(word(i));
    else
      return half_of(word(i >> 1), i & 1);
  }

  __device__ __forceinline__ KeyOf<Type> key(int i) const {
    return present >> i & 1 ? key_of((*this)[i]) : 0;
  }

  __device__ __forceinline__ Real peak() const {
#if __CUDA_ARCH__ >= 800
    if constexpr (length == 8) {
      const unsigned pair = max_pairs(max_pairs(words.x, words.y), max_pairs(words.z, words.w));
      return max_or_nan(half_of(pair, 0), half_of(pair, 1));
    }
#endif
    Real best = (*this)[0];
#pragma unroll
    for (int i = 1; i < length; i++)
      best = max_or_nan(best, (*this)[i]);
    return best;
  }

  __device__ __forceinline__ KeyOf<Type> peak_key() const { return present ? key_of(peak()) : 0; }

  // A bit for each element whose key may reach this one. NaN on either side passes.
  __device__ __forceinline__ unsigned reaching(KeyOf<Type> key) const {
    const Real bound = score_of(key);
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < length; i++)
      bits |= (*this)[i] < bound ? 0 : 1U << i;
    return bits & present;
  }

  __device__ __forceinline__ Vector negated_if(bool negates) const {
    const unsigned high = negates ? (length == 8 ? 0x80008000U : 0x80000000U) : 0;
    const unsigned low = Type == TOPK_F64 ? 0 : high;
    return {{words.x ^ low, words.y ^ high, words.z ^ low, words.w ^ high}, present};
  }

private:
  static __device__ __forceinline__ unsigned max_pairs(unsigned a, unsigned b) {
    if constexpr (Type == TOPK_BF16)
      asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else
      asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }
};

template <topk_type Type>
struct Tile {
  Vector<Type> vectors[TILE_DEPTH];

  // By selects, since indexing registers at run time would move them to memory.
  __device__ __forceinline__ RealOf<Type> operator[](unsigned i) const {
    constexpr int length = Vector<Type>::length;
    Vector<Type> holder = vectors[0];
#pragma unroll
    for (int v = 1; v < TILE_DEPTH; v++) {
      const uint4 &words = vectors[v].words;
      const bool holds = v == i / length;
      holder.words = {holds ? words.x : holder.words.x, holds ? words.y : holder.words.y,
                      holds ? words.z : holder.words.z, holds ? words.w : holder.words.w};
    }
    return holder[i % length];
  }

  __device__ __forceinline__ Tile negated_if(bool negates) const {
    Tile result;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      result.vectors[i] = vectors[i].negated_if(negates);
    return result;
  }
};

// Builds a vector element by element. Columns before the first have wrapped round past the last.
template <topk_type Type>
__device__ __noinline__ Vector<Type> gather(const StoredOf<Type> *data, unsigned first_column,
                                            unsigned columns, int64_t stride,
                                            const int64_t *column_ids, bool smallest) {
  using Stored = StoredOf<Type>;
  Stored masked;
  if constexpr (sizeof(Stored) == 2)
    masked = (Type == TOPK_BF16 ? 0x7f80 : 0x7c00) | (smallest ? 0 : 0x8000);
  else
    masked = smallest ? INFINITY : -INFINITY;
  Stored elements[Vector<Type>::length];
  Vector<Type> vector = {};
#pragma unroll
  for (int i = 0; i < Vector<Type>::length; i++) {
    const unsigned column = first_column + i;
    const bool inside = column < columns;
    const Stored stored = inside ? __ldg(data + column * stride) : masked;
    const bool present = inside && (!column_ids || column_ids[column] >= 0);
    elements[i] = present ? stored : masked;
    vector.present |= present ? 1U << i : 0;
  }
  memcpy(&vector.words, elements, sizeof elements);
  return vector;
}

__host__ __device__ inline bool is_contiguous(const topk_task &task) {
  return task.column_stride == 1 && !task.column_ids;
}

// The most vectors that any of the task's rows spans.
inline int64_t vectors_spanned(const topk_task &task, int alignment) {
  const int64_t size = topk_type_size(task.query.type);
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(task.data) % alignment);
  const bool alike = task.rows == 1 || task.row_stride * size % alignment == 0;
  const int64_t head = !is_contiguous(task) ? 0 : alike ? address : alignment - size;
  return topk_ceil_div(head + task.columns * size, 16);
}

// Positions count elements from the start of vector 0, which lies `head` before column 0.
// Loads give values: the caller negates them, late enough for the load to have arrived.
template <topk_type Type>
struct Row : Selection<Type> {
  using Selection<Type>::task;
  using Selection<Type>::data;
  static constexpr int length = Vector<Type>::length;
  unsigned head;
  unsigned whole_columns; // that may be read as whole vectors: all of them, or none

  __device__ __forceinline__ Row(const topk_task &task, int64_t selection, int alignment)
      : Selection<Type>(task, selection) {
    const bool contiguous = is_contiguous(task);
    head = contiguous ? reinterpret_cast<uintptr_t>(data) % alignment / Element<Type>::size : 0;
    whole_columns = contiguous ? static_cast<unsigned>(task.columns) : 0;
  }

  __device__ __forceinline__ unsigned positions() const {
    return head + static_cast<unsigned>(task.columns);
  }

  __device__ __forceinline__ const uint4 *address(unsigned vector) const {
    return reinterpret_cast<const uint4 *>(data - head) + vector;
  }

  __device__ __forceinline__ bool is_whole(unsigned vector, unsigned count) const {
    return vector * length >= head && (vector + count) * length - head <= whole_columns;
  }

  __device__ __forceinline__ Vector<Type> load(unsigned vector) const {
    if (is_whole(vector, 1))
      return {__ldg(address(vector)), Vector<Type>::all};
    if (vector * length >= positions())
      return absent();
    return gather<Type>(data, vector * length - head, static_cast<unsigned>(task.columns),
                        task.column_stride, task.column_ids, task.query.smallest);
  }

  __device__ __forceinline__ bool is_whole_tile(unsigned tile) const {
    return is_whole(tile * TILE_VECTORS, TILE_VECTORS);
  }

  // What is read once goes past the L1 cache.
  __device__ __forceinline__ Tile<Type> load_whole_tile(unsigned tile, int lane) const {
    Tile<Type> loaded;
    const uint4 *first = address(tile * TILE_VECTORS + lane);
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      uint4 &words = loaded.vectors[i].words;
      asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                   : "l"(first + 32 * i));
      loaded.vectors[i].present = Vector<Type>::all;
    }
    return loaded;
  }

  __device__ __forceinline__ Tile<Type> load_any_tile(unsigned tile, int lane) const {
    Tile<Type> loaded;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      loaded.vectors[i] = load(tile * TILE_VECTORS + lane + 32 * i);
    return loaded;
  }

  __device__ __forceinline__ Vector<Type> absent() const {
    constexpr unsigned high = Type == TOPK_F64   ? 0xfff00000U
                              : Type == TOPK_F32 ? 0xff800000U
                              : Type == TOPK_F16 ? 0xfc00fc00U
                                                 : 0xff80ff80U;
    [[maybe_unused]] constexpr unsigned low = Type == TOPK_F64 ? 0 : high; // for nvcc 12.0
    return Vector<Type>{{low, high, low, high}, 0}.negated_if(task.query.smallest);
  }

  // Calls the function on the scores of tiles from `tile` below `end`, in order. Whole tiles have a
  // loop of their own, which keeps the next one's loads in flight.
  template <class Function>
  __device__ __forceinline__ void for_each_tile(unsigned tile, unsigned end, unsigned step,
                                                int lane, Function function) const {
    const bool negates = task.query.smallest;
    const unsigned whole_end = min(end, (head + whole_columns) / (TILE_VECTORS * length));
#pragma unroll 1
    while (tile < end) {
      if (!is_whole_tile(tile)) {
        function(load_any_tile(tile, lane).negated_if(negates), tile);
        tile += step;
        continue;
      }
      Tile<Type> next = load_whole_tile(tile, lane);
#pragma unroll 1
      for (; tile < whole_end; tile += step) {
        const Tile<Type> scores = next.negated_if(negates);
        if (tile + step < whole_end)
          next = load_whole_tile(tile + step, lane);
        function(scores, tile);
      }
    }
  }
};

} // namespace topk

#endif
