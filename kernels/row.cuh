// Reads a selection as 16-byte vectors of scores, whatever its alignment, stride and skipped
// columns.
#ifndef TOPK_ROW_CUH
#define TOPK_ROW_CUH

#include "selection.cuh"
#include "warp/reduce.cuh"

namespace topk {

// A warp reads a tile at a time: each lane has four vectors, 32 apart.
constexpr int TILE_DEPTH = 4;
constexpr int TILE_VECTORS = 32 * TILE_DEPTH;
// Long rows start their vectors at a cache line, and short ones at the least that a vector needs.
constexpr int LINE_ALIGNMENT = 128;
constexpr int VECTOR_ALIGNMENT = 16;

// By selects, since indexing registers at run time would move them to memory.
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

  // Element by element.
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

  // Volatile, or the compiler makes this a copy, and moves that to where it waits for the load.
  __device__ __forceinline__ Vector negated_if(bool negates) const {
    std::conditional_t<Type == TOPK_F64, double, unsigned> parts[Type == TOPK_F64 ? 2 : 4];
    memcpy(parts, &words, sizeof parts);
#pragma unroll
    for (auto &part : parts) {
      if constexpr (Type == TOPK_F64)
        asm volatile("mul.f64 %0, %0, %1;" : "+d"(part) : "d"(negates ? -1.0 : 1.0));
      else
        asm volatile("xor.b32 %0, %0, %1;" : "+r"(part) : "r"(negates ? SIGNS : 0));
    }
    Vector result;
    memcpy(&result.words, parts, sizeof parts);
    return result;
  }

  // Gives some elements this sign. A word's mask has the sign bits of those that it holds.
  template <class MaskOf>
  __device__ __forceinline__ Vector with_sign(bool is_negative, MaskOf mask_of) const {
    unsigned parts[] = {words.x, words.y, words.z, words.w};
#pragma unroll
    for (int i = Type == TOPK_F64; i < 4; i += Type == TOPK_F64 ? 2 : 1)
      parts[i] = (parts[i] & ~mask_of(i)) | (is_negative ? mask_of(i) : 0);
    return {{parts[0], parts[1], parts[2], parts[3]}};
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

  // Element by element.
  __device__ __forceinline__ Vector<Type> maxima() const {
    return vectors[0].max_with(vectors[1]).max_with(vectors[2].max_with(vectors[3]));
  }

  __device__ __forceinline__ Tile scores(const topk_query &query) const {
    constexpr unsigned signs = Vector<Type>::SIGNS;
    Tile result = *this;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      result.vectors[i] = vectors[i].negated_if(query.smallest);
    if (!query.magnitude)
      return result;
    if (present == mask_of_first(TILE_DEPTH)) {
#pragma unroll
      for (Vector<Type> &vector : result.vectors)
        vector = vector.with_sign(query.smallest, [&](int) { return signs; });
      return result;
    }
    // Absent elements must stay -inf.
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      result.vectors[i] = result.vectors[i].with_sign(query.smallest, [&](int word) {
        return present << ((length == 8 ? 15 : 31) - bit_of(i, word * length / 4)) & signs;
      });
    return result;
  }
};

__host__ __device__ inline bool is_contiguous(const topk_task &task) {
  return task.column_stride == 1 && !task.column_ids && !task.offsets;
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
// Loads give values: the caller takes their scores, late enough for the load to have arrived.
template <topk_type Type>
struct Row : Selection<Type> {
  using Selection<Type>::task;
  using Selection<Type>::data;
  using Selection<Type>::columns;
  static constexpr int length = Vector<Type>::length;
  unsigned head;
  unsigned first_whole; // of the vectors that may be read in one load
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

  // What is read once goes past the L1 cache.
  __device__ __forceinline__ Tile<Type> load_tile(unsigned tile) const {
    const unsigned first = tile * TILE_VECTORS + warp::lane();
    if (!is_whole(tile * TILE_VECTORS, TILE_VECTORS))
      return load_vectors([&](int i) { return first + 32 * i; });
    Tile<Type> loaded;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      uint4 &words = loaded.vectors[i].words;
      asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                   : "l"(address(first) + 32 * i));
    }
    loaded.present = loaded.mask_of_first(TILE_DEPTH);
    return loaded;
  }

  // load_tile element by element, with all of its loads in flight at once.
  __device__ __forceinline__ Tile<Type> gather_tile(unsigned tile) const {
    const unsigned first = (tile * TILE_VECTORS + warp::lane()) * length - head;
    Elements elements[TILE_DEPTH];
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      elements[i] = load_elements(first + 32 * length * i);
    Tile<Type> loaded;
    loaded.present = 0;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      unsigned present = 0;
      loaded.vectors[i] = vector_of(elements[i], first + 32 * length * i, present);
      loaded.present |= present << loaded.bit_of(i, 0);
    }
    return loaded;
  }

  // Any four vectors for each lane of a warp. Gathering waits until the others have been asked for.
  template <class VectorAt>
  __device__ __forceinline__ Tile<Type> load_vectors(VectorAt vector_at) const {
    Tile<Type> loaded;
    bool are_whole = true;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++)
      are_whole &= is_whole(vector_at(i), 1);
    if (__all_sync(~0U, are_whole)) {
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        loaded.vectors[i] = {__ldg(address(vector_at(i)))};
      loaded.present = loaded.mask_of_first(TILE_DEPTH);
      return loaded;
    }
    unsigned gathered = 0;
    loaded.present = 0;
#pragma unroll
    for (int i = 0; i < TILE_DEPTH; i++) {
      const bool whole = is_whole(vector_at(i), 1);
      loaded.vectors[i] = whole ? Vector<Type>{__ldg(address(vector_at(i)))} : absent();
      loaded.present |= whole ? loaded.mask_of_vector(i) : 0;
      gathered |= !whole && vector_at(i) * length < positions() ? 1U << i : 0;
    }
#pragma unroll 1
    for (; gathered; gathered &= gathered - 1) {
      const int next = __ffs(static_cast<int>(gathered)) - 1;
      unsigned present = 0;
      const unsigned column = vector_at(next) * length - head;
      const Vector<Type> vector = vector_of(load_elements(column), column, present);
      loaded.present |= present << loaded.bit_of(next, 0);
#pragma unroll
      for (int i = 0; i < TILE_DEPTH; i++)
        if (i == next)
          loaded.vectors[i] = vector;
    }
    return loaded;
  }

  __device__ __forceinline__ Vector<Type> absent() const {
    constexpr unsigned high = Type == TOPK_F64   ? 0xfff00000U
                              : Type == TOPK_F32 ? 0xff800000U
                              : Type == TOPK_F16 ? 0xfc00fc00U
                                                 : 0xff80ff80U;
    const unsigned signs = task.query.smallest ? Vector<Type>::SIGNS : 0;
    [[maybe_unused]] const unsigned low = Type == TOPK_F64 ? 0 : high ^ signs; // for nvcc 12.0
    return {{low, high ^ signs, low, high ^ signs}};
  }

private:
  struct Elements {
    StoredOf<Type> values[length]; // absent past the row
    uint64_t ids[length];
  };

  // A vector's loads, one for each element. Columns before the first have wrapped round past the
  // last.
  __device__ __forceinline__ Elements load_elements(unsigned first_column) const {
    Elements loaded = {};
    const Vector<Type> none = absent();
    memcpy(loaded.values, &none, sizeof none);
    const int64_t stride = task.offsets ? task.offsets->along->stride : task.column_stride;
    topk_line line = {};
#pragma unroll
    for (int i = 0; i < length; i++) {
      const unsigned column = first_column + i;
      if (!task.offsets)
        line.start = column * stride;
      else if (line.length == 0)
        line = topk_line_from(task.offsets, task.first_cell + column);
      if (column < columns) {
        loaded.values[i] = __ldg(data + line.start);
        if (task.column_ids)
          loaded.ids[i] =
              __ldg(reinterpret_cast<const unsigned long long *>(task.column_ids) + column);
      }
      line = {line.start + stride, line.length - 1};
    }
    return loaded;
  }

  // Also gives the vector's mask, as a tile's first.
  __device__ __forceinline__ Vector<Type> vector_of(const Elements &loaded, unsigned first_column,
                                                    unsigned &present) const {
    StoredOf<Type> elements[length];
    Vector<Type> vector = absent();
    memcpy(elements, &vector, sizeof elements);
#pragma unroll
    for (int i = 0; i < length; i++) {
      const bool is_skipped = task.column_ids && loaded.ids[i] >= this->id_bound();
      elements[i] = is_skipped ? elements[i] : loaded.values[i];
      present |= first_column + i < columns && !is_skipped ? 1U << Tile<Type>::bit_of(0, i) : 0;
    }
    memcpy(&vector, elements, sizeof elements);
    return vector;
  }
};

} // namespace topk

#endif
