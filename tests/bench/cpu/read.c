#include "cpu/threads.h"
#include "measure.h"

enum { LINE = 64, AHEAD = 64 };

typedef uint64_t line __attribute__((vector_size(LINE)));
typedef uint64_t half_line __attribute__((vector_size(LINE / 2)));

typedef struct reading {
  const line *lines;
  bool prefetches;
} reading;

static _Thread_local volatile uint64_t kept;

#define DEFINE_READ(name, vector)                                                                  \
  static void name(const void *argument, int worker, int64_t begin, int64_t end) {                 \
    const reading call = *(const reading *)argument;                                               \
    vector seen = {(uint64_t)worker};                                                              \
    for (int64_t at = begin; at < end; at++) {                                                     \
      if (call.prefetches)                                                                         \
        __builtin_prefetch(&call.lines[at + AHEAD], 0, 2);                                         \
      _Pragma("GCC unroll 8") for (size_t part = 0; part < LINE / sizeof seen; part++) {           \
        seen |= ((const vector *)&call.lines[at])[part];                                           \
      }                                                                                            \
    }                                                                                              \
    for (size_t lane = 0; lane < sizeof seen / 8; lane++)                                          \
      kept |= seen[lane];                                                                          \
  }

typedef uint64_t quarter_line __attribute__((vector_size(LINE / 4)));
DEFINE_READ(read_portably, quarter_line)
#ifdef __x86_64__
__attribute__((target("avx2"))) DEFINE_READ(read_avx2, half_line) __attribute__((target("avx512f")))
DEFINE_READ(read_avx512, line)
#endif

    void bare_read(const topk_context *context, const void *data, int64_t bytes, bool prefetches) {
  topk_work *read = read_portably;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    read = __builtin_cpu_supports("avx512f") ? read_avx512 : read_avx2;
#endif
  topk_divide_work(context, context->threads, bytes / LINE, read, &(reading){data, prefetches});
}
