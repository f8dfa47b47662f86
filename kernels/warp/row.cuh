// A Row reads a selection as 16-byte vectors of scores, whatever its alignment, stride and skipped
// columns.
#ifndef TOPK_WARP_ROW_CUH
#define TOPK_WARP_ROW_CUH

#include "base/selection.cuh"
#include "warp/reduce.cuh"

namespace topk {

// A warp reads a tile at a time: each lane has four vectors, 32 apart.
constexpr int TILE_DEPTH = 4;
constexpr int TILE_VECTORS = 32 * TILE_DEPTH;
// A burst is 64 bytes, which is the least that memory delivers.
constexpr int BURST_VECTORS = 4;
// Long rows start their vectors at a cache line, and short ones at the least that a vector needs.
constexpr int LINE_ALIGNMENT = 128;
constexpr int VECTOR_ALIGNMENT = 16;

inline bool are_rows_aligned(const void *first, int64_t stride_bytes) {
  return (reinterpret_cast<uintptr_t>(first) | stride_bytes) % VECTOR_ALIGNMENT == 0;
}

// Returns a tile's vector_at, which says where a lane's vector i lies in the row.
__device__ __forceinline__ auto vectors_of(unsigned tile) {
  return [first = tile * TILE_VECTORS + warp::lane()](unsigned i) { return first + 32 * i; };
}

// Picks with selects, since indexing registers at run time would move them to memory.
template <class T>
__device__ __forceinline__ T pick(unsigned i, T a, T b, T c, T d) {
  const T low = i & 1 ? b : a;
  const T high = i & 1 ? d : c;
  return i & 2 ? high : low;
}

__device__ __forceinline__ uint4 pick(unsigned i, uint4 a, uint4 b, uint4 c, uint4 d) {
  return {pick(i, a.x, b.x, c.x, d.x), pick(i, a.y, b.y, c.y, d.y), pick(i, a.z, b.z, c.z, d.z),
          pick(i, a.w, b.w, c.w, d.w)};
}

template <topk_type Type>
struct Vector {
  using Real = RealOf<Type>;
  static constexpr int length = Element<Type>::per_vector;
  static constexpr unsigned SIGNS = length == 8 ? 0x80008000U : 0x80000000U;
  uint4 words;

  __device__ __forceinline__ unsigned word(int i) const {
    return pick(i, words.x, words.y, words.z, words.w);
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

  __device__ __forceinline__ KeyOf<Type> key(int i) const { return key_of((*this)[i]); }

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

  // Returns the element-wise maximum.
  __device__ __forceinline__ Vector max_with(const Vector &other) const {
    Vector result;
    if constexpr (length == 8) {
      result.words = {max_pairs(words.x, other.words.x), max_pairs(words.y, other.words.y),
                      max_pairs(words.z, other.words.z), max_pairs(words.w, other.words.w)};
    } else {
      Real maxima[length];
#pragma unroll
      for (int i = 0; i < length; i++)
        maxima[i] = max_or_nan((*this)[i], other[i]);
      memcpy(&result.words, maxima, sizeof maxima);
    }
    return result;
  }

  static __device__ __forceinline__ Vector absent() {
    constexpr unsigned high = Type == TOPK_F64   ? 0xfff00000U
                              : Type == TOPK_F32 ? 0xff800000U
                              : Type == TOPK_F16 ? 0xfc00fc00U
                                                 : 0xff80ff80U;
    return {{Type == TOPK_F64 ? 0 : high, high, Type == TOPK_F64 ? 0 : high, high}};
  }

  __device__ __forceinline__ Vector scores(const topk_query &query) const {
    const auto high = [&](unsigned word) {
      return (word & (query.magnitude ? ~SIGNS : ~0U)) ^ (query.smallest ? SIGNS : 0);
    };
    const auto low = [&](unsigned word) { return Type == TOPK_F64 ? word : high(word); };
    return {{low(words.x), high(words.y), low(words.z), high(words.w)}};
  }

  // The elements for which has(i) is false become absent.
  template <class Has>
  __device__ __forceinline__ Vector only(Has has) const {
    StoredOf<Type> elements[length], others[length];
    Vector result = absent();
    memcpy(elements, &words, sizeof words);
    memcpy(others, &result, sizeof words);
#pragma unroll
    for (int i = 0; i < length; i++)
      elements[i] = has(i) ? elements[i] : others[i];
    memcpy(&result, elements, sizeof words);
    return result;
  }

private:
  static __device__ __forceinline__ unsigned max_pairs(unsigned a, unsigned b) {
#if __CUDA_ARCH__ >= 800
    if constexpr (Type == TOPK_BF16)
      asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else
      asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    const auto larger = [&](int high) {
      return half_of(a, high) > half_of(b, high) || isnan(half_of(a, high)) ? a : b;
    };
    return (larger(0) & 0xffffU) | (larger(1) & 0xffff0000U);
#endif
  }
};

template <topk_type Type>
struct Tile {
  static constexpr int length = Vector<Type>::length;
  Vector<Type> vectors[TILE_DEPTH];
  unsigned present; // a mask; the other elements have the score -inf

  // A mask has a bit for each element. The two halves of a word have theirs 16 apart, as a packed
  // comparison gives them.
  static __device__ __forceinline__ constexpr unsigned bit_of(unsigned vector, unsigned element) {
    return length == 8 ? element % 2 * 16 + vector * 4 + element / 2 : vector * length + element;
  }
  static __device__ __forceinline__ unsigned mask_of_first(unsigned vectors) {
    return length == 8 ? ((1U << 4 * vectors) - 1) * 0x10001U : (1U << length * vectors) - 1;
  }
  static __device__ __forceinline__ unsigned mask_of_first_elements(unsigned count) {
    return length == 8 ? ((1U << (count + 1) / 2) - 1) | ((1U << count / 2) - 1) << 16
                       : (1U << count) - 1;
  }
  static __device__ __forceinline__ unsigned mask_of_vector(unsigned vector) {
    return mask_of_first(1) << bit_of(vector, 0);
  }
  static __device__ __forceinline__ unsigned vector_of(unsigned bit) {
    return length == 8 ? bit / 4 % 4 : bit / length;
  }
  static __device__ __forceinline__ unsigned element_of(unsigned bit) {
    return length == 8 ? bit % 4 * 2 + bit / 16 : bit % length;
  }

  __device__ __forceinline__ RealOf<Type> operator[](unsigned bit) const {
    const Vector<Type> holder = {pick(vector_of(bit), vectors[0].words, vectors[1].words,
                                      vectors[2].words, vectors[3].words)};
    return holder[element_of(bit)];
  }

  // Returns the element-wise maxima of the four vectors.
  __device__ __forceinline__ Vector<Type> maxima() const {
    return vectors[0].max_with(vectors[1]).max_with(vectors[2].max_with(vectors[3]));
  }

  static __device__ __forceinline__ Tile absent() {
    const Vector<Type> none = Vector<Type>::absent();
    return {{none, none, none, none}, 0};
  }

  // Makes a tile of values that are all present.
  static __device__ __forceinline__ Tile scores_of(const Vector<Type> (&values)[TILE_DEPTH],
                                                   const topk_query &query) {
    Tile tile = {{values[0], values[1], values[2], values[3]}, mask_of_first(TILE_DEPTH)};
    if (query.smallest || query.magnitude) {
      asm volatile(""); // Keeps the branch, which most calls skip.
#pragma unroll
      for (Vector<Type> &vector : tile.vectors)
        vector = vector.scores(query);
    }
    return tile;
  }

  static __device__ __forceinline__ Tile
  scores_of(const StoredOf<Type> (&elements)[TILE_DEPTH * length], unsigned missing,
            const topk_query &query) {
    Vector<Type> values[TILE_DEPTH];
    memcpy(values, elements, sizeof values);
    Tile tile = scores_of(values, query);
    tile.present ^= missing;
    if (missing) {
#pragma unroll
      for (int v = 0; v < TILE_DEPTH; v++)
        tile.vectors[v] =
            tile.vectors[v].only([&](int i) { return !(missing >> bit_of(v, i) & 1); });
    }
    return tile;
  }
};

__host__ __device__ inline bool is_contiguous(const topk_task &task) {
  return task.column_stride == 1 && !task.column_ids && !task.offsets;
}

// Tells the compiler that a task's columns lie side by side.
__device__ __forceinline__ topk_task contiguous(topk_task task) {
  task.column_stride = 1;
  return unmapped(task);
}

// Returns the most vectors that any of the task's rows spans.
inline int64_t vectors_spanned(const topk_task &task, int alignment) {
  const int64_t size = topk_type_size(task.query.type);
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(task.data) % alignment);
  const bool alike = task.rows == 1 || task.row_stride * size % alignment == 0;
  const int64_t head = !is_contiguous(task) ? 0 : alike ? address : alignment - size;
  return topk_ceil_div(head + task.columns * size, 16);
}

// Positions count elements from the start of vector 0, which lies `head` before column 0.
template <topk_type Type>
struct Row : Selection<Type> {
  using Selection<Type>::task;
  using Selection<Type>::data;
  using Selection<Type>::columns;
  static constexpr int length = Vector<Type>::length;
  unsigned head;
  unsigned first_whole; // the vectors from here to end_whole may be read in one load
  unsigned end_whole;

  __device__ __forceinline__ Row(const topk_task &task, int64_t selection, int alignment)
      : Selection<Type>(task, selection) {
    const bool contiguous = is_contiguous(task);
    head = contiguous ? (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) / Element<Type>::size
                      : 0;
    first_whole = (head + length - 1) / length;
    end_whole = contiguous ? positions() / length : 0;
  }

  __device__ __forceinline__ unsigned positions() const { return head + columns; }

  __device__ __forceinline__ unsigned vectors() const {
    return (positions() + length - 1) / length;
  }
  __device__ __forceinline__ unsigned tiles() const {
    return (vectors() + TILE_VECTORS - 1) / TILE_VECTORS;
  }

  __device__ __forceinline__ const uint4 *address(unsigned vector) const {
    return reinterpret_cast<const uint4 *>(data - head) + vector;
  }

  __device__ __forceinline__ bool is_whole(unsigned vector, unsigned count) const {
    return vector >= first_whole && vector + count <= end_whole;
  }

  __device__ __forceinline__ Tile<Type> load_tile(unsigned tile, bool is_read_once = true) const {
    return is_whole(tile * TILE_VECTORS, TILE_VECTORS) ? load_whole_tile(tile, is_read_once)
                                                       : gather(vectors_of(tile));
  }

  // A tile that is read once bypasses the L1 cache, and is the first to leave the L2 cache.
  __device__ __forceinline__ Tile<Type> load_whole_tile(unsigned tile,
                                                        bool is_read_once = true) const {
    const uint4 *const first = address(vectors_of(tile)(0));
    Vector<Type> values[TILE_DEPTH];
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      uint4 &words = values[i].words;
      if (is_read_once)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                     : "l"(first + 32 * i));
      else
        words = __ldg(first + 32 * i);
    }
    return Tile<Type>::scores_of(values, task.query);
  }

  // Asks for a tile of a later row to be brought into the L2 cache.
  __device__ __forceinline__ void prefetch_tile(unsigned tile, unsigned rows_later) const {
    const unsigned vector = tile * TILE_VECTORS + warp::lane() * BURST_VECTORS;
    const auto *const place = reinterpret_cast<const StoredOf<Type> *>(address(vector));
    if (is_whole(vector, 1))
      asm volatile("prefetch.global.L2 [%0];" ::"l"(place + rows_later * task.row_stride));
  }

  // Loads any four vectors for each lane of a warp.
  template <class VectorAt>
  __device__ __forceinline__ Tile<Type> load_vectors(VectorAt vector_at) const {
    bool are_whole = true;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      are_whole &= is_whole(vector_at(i), 1);
    if (!__all_sync(~0U, are_whole))
      return gather(vector_at);
    Vector<Type> values[TILE_DEPTH];
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      values[i] = {__ldg(address(vector_at(i)))};
    return Tile<Type>::scores_of(values, task.query);
  }

private:
  // A vector that is not whole is read element by element.
  template <class VectorAt>
  __device__ __forceinline__ Tile<Type> gather(VectorAt vector_at) const {
    Tile<Type> tile = {};
    unsigned partial = 0;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      const bool whole = is_whole(vector_at(i), 1);
      tile.vectors[i] = whole ? Vector<Type>{__ldg(address(vector_at(i)))} : Vector<Type>::absent();
      tile.present |= whole ? tile.mask_of_vector(i) : 0;
      partial |= !whole && vector_at(i) * length < positions() ? 1U << i : 0;
    }
    if (task.query.smallest || task.query.magnitude) {
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        if (tile.present & tile.mask_of_vector(i))
          tile.vectors[i] = tile.vectors[i].scores(task.query);
    }
#pragma unroll 1
    for (; partial; partial &= partial - 1) {
      const int next = __ffs(static_cast<int>(partial)) - 1;
      unsigned present = 0;
      const Vector<Type> vector = gather_vector(vector_at(next) * length - head, present);
      tile.present |= present << tile.bit_of(next, 0);
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        if (i == next)
          tile.vectors[i] = vector;
    }
    return tile;
  }

  // Gathers one vector, and sets its bits in `present` as for a tile's first vector. Columns before
  // the row's start have wrapped round, and so lie past its end.
  __device__ __forceinline__ Vector<Type> gather_vector(unsigned first_column,
                                                        unsigned &present) const {
    const int64_t stride = task.offsets ? task.offsets->along->stride : task.column_stride;
    StoredOf<Type> values[length] = {};
    topk_line line = {static_cast<int>(first_column) * stride, 0};
#pragma unroll
    for (int i = 0; i < length; i++) {
      if (task.offsets && line.length == 0)
        line = topk_line_from(task.offsets, task.first_cell + first_column + i);
      if (first_column + i < columns)
        values[i] = __ldg(data + line.start);
      line = {line.start + stride, line.length - 1};
    }
#pragma unroll
    for (int i = 0; i < length; i++)
      present |= this->has(first_column + i) ? 1U << Tile<Type>::bit_of(0, i) : 0;
    Vector<Type> vector;
    memcpy(&vector, values, sizeof vector);
    return vector.scores(task.query).only([&](int i) {
      return present >> Tile<Type>::bit_of(0, i) & 1;
    });
  }
};

} // namespace topk

#endif
