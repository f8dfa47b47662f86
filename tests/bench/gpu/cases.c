#include "cases.h"

#define LONG_ROWS(type, k) SELECT, type, 4096, 131072, 1, k
#define BOTH_ORDERS(type, rows, columns, k, sorted, unsorted)                                      \
  {SELECT, type, rows, columns, 1, k, sorted, MICROSECONDS}, {                                     \
    UNSORTED, type, rows, columns, 1, k, unsorted, MICROSECONDS                                    \
  }
#define WITH_SAMPLE(rows)                                                                          \
  {SELECT, TOPK_F32, rows, 151936, 1, 50}, {                                                       \
    SAMPLE, TOPK_F32, rows, 151936, 1, 50, 1.5, OVER_NORMAL                                        \
  }
#define CUBE(type) type, 1, 1 << 27, 1, 10
#define ON_A_GRID(type)                                                                            \
  {SELECT, CUBE(type)}, {MAGNITUDE, CUBE(type), 1.05, TIMES_NORMAL},                               \
      {BLOCK, CUBE(type), 1.15, TIMES_NORMAL}, {                                                   \
    PARTICLES, CUBE(type), 1.1, TIMES_READ                                                         \
  }
#define PATTERN(name, ...)                                                                         \
  { SELECT, __VA_ARGS__, 2, TIMES_NORMAL, PATTERN_##name }
/* What defeats a histogram or a sampled threshold. */
#define HARD_PATTERNS(...)                                                                         \
  PATTERN(RISING, __VA_ARGS__), PATTERN(FALLING, __VA_ARGS__), PATTERN(EQUAL, __VA_ARGS__),        \
      PATTERN(ONE_ULP, __VA_ARGS__), PATTERN(COMB, __VA_ARGS__), PATTERN(CLUSTER, __VA_ARGS__),    \
      PATTERN(MOSTLY_MASKED, __VA_ARGS__)

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
const bench_case TABLE[] = {
    {LONG_ROWS(TOPK_BF16, 10), 1.10, TIMES_READ},
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 64, 358, 355),
    HARD_PATTERNS(TOPK_BF16, 4096, 131072, 1, 64),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 256, 375, 365),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 1024, 455, 420),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 2048, 620, 520),
    HARD_PATTERNS(TOPK_BF16, 4096, 131072, 1, 2048),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 4096, 840, 700),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 4097, 900, 700),
    BOTH_ORDERS(TOPK_BF16, 4096, 131072, 8192, 1600, 1000),
    {LONG_ROWS(TOPK_F16, 64)},
    {SCORE, TOPK_BF16, 4096, 131072, 1, 64, 420, MICROSECONDS},
    {SELECT, TOPK_BF16, 8192, 50257, 1, 50},
    {SELECT, TOPK_BF16, 8192, 50257, 1, 50, 1.03, TIMES_NORMAL, .uses_logits = true},
    {SELECT, TOPK_F32, 2048, 131072, 1, 64, 1.10, TIMES_READ},
    {SELECT, TOPK_F64, 1024, 131072, 1, 64},
    {SELECT, TOPK_F32, 8192, 50257, 1, 50, 1.12, TIMES_READ},
    {SELECT, TOPK_BF16, 16384, 32000, 1, 64, 1.25, TIMES_READ},
    BOTH_ORDERS(TOPK_BF16, 32768, 16384, 256, 710, 620),
    BOTH_ORDERS(TOPK_F32, 8192, 8192, 2048, 500, 170),
    BOTH_ORDERS(TOPK_F32, 8192, 16384, 512, 280, 225),
    HARD_PATTERNS(TOPK_F32, 8192, 16384, 1, 512),
    {SELECT, TOPK_F32, 262144, 1024, 1, 10, 1.5, TIMES_READ},
    {SELECT, TOPK_BF16, 262144, 512, 1, 32, 450, MICROSECONDS},
    {SELECT, TOPK_BF16, 1048576, 256, 1, 8, 3.0, TIMES_READ},
    BOTH_ORDERS(TOPK_F32, 256, 1000000, 100, 339, 335),
    BOTH_ORDERS(TOPK_F32, 256, 1000000, 2048, 405, 380),
    BOTH_ORDERS(TOPK_F32, 1, 1 << 22, 4096, 30, 22),
    HARD_PATTERNS(TOPK_F32, 1, 1 << 22, 1, 4096),
    {SELECT, TOPK_F32, 1, 1 << 28, 1, 100, 1.15, TIMES_READ},
    BOTH_ORDERS(TOPK_F32, 1, 1 << 28, 10000, 420, 390),
    BOTH_ORDERS(TOPK_F32, 1, 1 << 27, 1 << 20, 500, 300),
    {SELECT, TOPK_F32, 32, 1024, 1, 10, 3.3, MICROSECONDS},
    {SELECT, TOPK_BF16, 1, 131072, 1, 50, 8, MICROSECONDS},
    {SELECT, TOPK_BF16, 64, 131072, 1, 50, 12, MICROSECONDS},
    BOTH_ORDERS(TOPK_BF16, 1, 151936, 50, 6, 4.9),
    BOTH_ORDERS(TOPK_F32, 16, 128256, 1024, 14, 10),
    BOTH_ORDERS(TOPK_F32, 1, 131072, 2048, 12, 6),
    {MAGNITUDE, TOPK_BF16, 4096, 131072, 1, 64, 1.05, TIMES_NORMAL},
    ON_A_GRID(TOPK_F32),
    ON_A_GRID(TOPK_F64),
    WITH_SAMPLE(1),
    WITH_SAMPLE(64),
    WITH_SAMPLE(1024),
    {SELECT, TOPK_F32, 64, 19, 262144, 3, 2.0, TIMES_READ},
    {SELECT, TOPK_F32, 1, 365, 1038240, 10, 2, TIMES_READ},
    {SELECT, TOPK_F32, 1, 8760, 32768, 100, 3, TIMES_READ},
    {ARGMAX, TOPK_BF16, 1, 1 << 30, 1, 1, 1.05, TIMES_READ},
    {ARGMAX, TOPK_BF16, 1, 1 << 17, 1, 1, 0.75, TIMES_CUB},
    {ARGMAX, TOPK_BF16, 4096, 131072, 1, 1, 1.05, TIMES_READ},
    {SPLITK, TOPK_F32, 4096, 4096, 1, 11, 300, MICROSECONDS},
    {SELECT, TOPK_F32, 2048, 131072, 1, 10000, 0.25, TIMES_CUB},
    {SELECT, TOPK_F32, 2048, 131072, 1, 131072, 1.3, TIMES_CUB},
};

const int TABLE_LENGTH = COUNT_OF(TABLE);
