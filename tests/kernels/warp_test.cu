// The installed warp header, against a sort on the host.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/gpu.h"
#include "topk_warp.cuh"

namespace {

namespace warp = topk::warp;

constexpr int WARPS = 8;
constexpr int THREADS = 32 * WARPS;

// One component of an item, in a form that every item type can hold exactly.
struct Pair {
  float value;
  int index;
};

template <class Item>
struct Codec {
  static constexpr int components = 1;
  static constexpr bool indexed = false;
  static __device__ Item load(const Pair *from) { return static_cast<Item>(from->value); }
  static __device__ void store(Item item, Pair *to) { *to = {static_cast<float>(item), 0}; }
};

template <class Value, class Index>
struct Codec<warp::Indexed<Value, Index>> {
  static constexpr int components = 1;
  static constexpr bool indexed = true;
  static __device__ warp::Indexed<Value, Index> load(const Pair *from) {
    return {static_cast<Value>(from->value), from->index};
  }
  static __device__ void store(warp::Indexed<Value, Index> item, Pair *to) {
    *to = {static_cast<float>(item.value), static_cast<int>(item.index)};
  }
};

template <class Item, int N>
struct Codec<warp::Vector<Item, N>> {
  static constexpr int components = N * Codec<Item>::components;
  static constexpr bool indexed = Codec<Item>::indexed;
  static __device__ warp::Vector<Item, N> load(const Pair *from) {
    warp::Vector<Item, N> vector;
    for (int i = 0; i < N; i++)
      vector.components[i] = Codec<Item>::load(from + i);
    return vector;
  }
  static __device__ void store(const warp::Vector<Item, N> &vector, Pair *to) {
    for (int i = 0; i < N; i++)
      Codec<Item>::store(vector.components[i], to + i);
  }
};

// In odd warps, every second group stays out of the call.
__host__ __device__ bool takes_part(int thread, int lanes) {
  const int group = thread % 32 / lanes;
  return group < 32 / lanes && (thread / 32 % 2 == 0 || group % 2 == 0);
}

// A thread's K + 1 items are its list and then its offer.
template <int Lanes, int K, class Item, class Order>
__global__ void call_kernel(Pair *pairs, bool inserts) {
  constexpr int n = Codec<Item>::components;
  if (!takes_part(static_cast<int>(threadIdx.x), Lanes))
    return;
  Pair *own = pairs + threadIdx.x * (K + 1) * n;
  Item list[K];
  for (int i = 0; i < K; i++)
    list[i] = Codec<Item>::load(own + i * n);
  if (inserts)
    warp::insert<Lanes>(list, Codec<Item>::load(own + K * n), Order{});
  else
    warp::merge<Lanes>(list, Order{});
  for (int i = 0; i < K; i++)
    Codec<Item>::store(list[i], own + i * n);
}

struct Trial {
  int lanes;
  int k;
  int components;
  bool indexed;
  bool ascending;
  void (*kernel)(Pair *, bool);

  int at(int thread, int rank, int component) const {
    return (thread * (k + 1) + rank) * components + component;
  }

  void sort(std::vector<Pair> &pairs) const {
    const auto key = [&](Pair pair) {
      const float sign = ascending ? 1.0F : -1.0F;
      return std::make_pair(std::isnan(pair.value) ? -INFINITY : sign * pair.value, pair.index);
    };
    std::sort(pairs.begin(), pairs.end(), [&](Pair a, Pair b) { return key(a) < key(b); });
  }

  std::vector<Pair> draw(uint64_t *seed) const {
    std::vector<Pair> pairs(at(THREADS, 0, 0));
    const auto next = [&](int place) {
      const auto value = static_cast<float>(random_below(seed, 3 * lanes * k) % 200 - 20);
      return Pair{value == 7 ? NAN : value, place * 7919 % 65521};
    };
    for (int thread = 0; thread < THREADS; thread++) {
      for (int component = 0; component < components; component++) {
        std::vector<Pair> list(k);
        for (int rank = 0; rank < k; rank++)
          list[rank] = next(at(thread, rank, component));
        sort(list);
        list.push_back(next(at(thread, k, component)));
        for (int rank = 0; rank <= k; rank++)
          pairs[at(thread, rank, component)] = list[rank];
      }
    }
    return pairs;
  }

  std::vector<Pair> expected(const std::vector<Pair> &given, int thread, int component,
                             bool inserts) const {
    std::vector<Pair> pool;
    const int first = thread - thread % 32 % lanes;
    for (int other = first; other < first + lanes; other++)
      for (int rank = 0; rank <= k; rank++)
        if (rank == k ? inserts : !inserts || other == thread)
          pool.push_back(given[at(other, rank, component)]);
    sort(pool);
    return pool;
  }

  void run(bool inserts, uint64_t *seed) const {
    const std::vector<Pair> given = draw(seed);
    std::vector<Pair> found(given.size());
    const auto bytes = static_cast<int64_t>(given.size() * sizeof(Pair));
    auto *pairs = static_cast<Pair *>(device_memory(bytes));
    copy_now(pairs, given.data(), bytes);
    kernel<<<1, THREADS>>>(pairs, inserts);
    CHECK_CUDA(cudaGetLastError());
    copy_now(found.data(), pairs, bytes);
    CHECK_CUDA(cudaFree(pairs));
    for (int thread = 0; thread < THREADS; thread++) {
      for (int component = 0; component < components && takes_part(thread, lanes); component++) {
        const std::vector<Pair> right = expected(given, thread, component, inserts);
        for (int rank = 0; rank < k; rank++) {
          const Pair a = found[at(thread, rank, component)];
          const Pair b = right[rank];
          CHECK((a.value == b.value || (std::isnan(a.value) && std::isnan(b.value))) &&
                    (!indexed || a.index == b.index),
                "%s, %d lanes, k = %d, thread %d, rank %d: (%g, %d), not (%g, %d)",
                inserts ? "insert" : "merge", lanes, k, thread, rank, a.value, a.index, b.value,
                b.index);
        }
      }
    }
  }
};

template <int Lanes, int K, class Item, bool Ascending = false>
Trial trial() {
  return {Lanes,
          K,
          Codec<Item>::components,
          Codec<Item>::indexed,
          Ascending,
          call_kernel<Lanes, K, Item, warp::Order<Ascending>>};
}

} // namespace

int main() {
  topk_destroy(gpu_context());
  using warp::Indexed;
  using warp::Vector;
  const Trial trials[] = {trial<2, 2, Vector<float, 4>>(),
                          trial<2, 2, Vector<Indexed<float>, 4>>(),
                          trial<2, 1, float, true>(),
                          trial<3, 4, Indexed<float>>(),
                          trial<4, 3, Indexed<__half>, true>(),
                          trial<7, 2, Vector<__nv_bfloat16, 3>>(),
                          trial<8, 5, Indexed<double, long long>>(),
                          trial<16, 7, __half>(),
                          trial<16, 4, Vector<Indexed<__nv_bfloat16>, 2>, true>(),
                          trial<31, 1, Indexed<float>>(),
                          trial<32, 8, Indexed<float>>(),
                          trial<32, 11, double, true>()};
  uint64_t seed = 1;
  for (const Trial &each : trials) {
    each.run(false, &seed);
    each.run(true, &seed);
  }
  return 0;
}
