/* This file chooses the selections to try. Back ends pick their kernels by shape, so shapes are
 * swept, and the rest is drawn at random. */
#include "trial.h"

enum { ALL = INT32_MAX, HALF = ALL - 1 };

#define FOR_EACH_TYPE(type) for (topk_type type = TOPK_F32; (type) <= TOPK_BF16; (type)++)

static const int64_t ks[] = {1,   2,   3,   4,   5,    6,    7,    8,    9,    10,    11,   12,
                             13,  14,  15,  16,  17,   31,   32,   33,   50,   64,    65,   128,
                             129, 256, 257, 512, 1024, 1025, 2048, 2049, 4097, 10000, HALF, ALL};

/* This list has one small shape for each way that a kernel might work. */
static const shape typical[] = {
    {70, 5, 2, 1},       {45, 19, 19, 1},     {130, 64, 4, 1},     {67, 256, 8, 1},
    {40, 1024, 10, 1},   {9, 1000, 100, 1},   {1600, 40, 3, 1},    {7, 4096, 32, 1},
    {5, 9001, 64, 1},    {2, 32000, 50, 1},   {1, 131072, 50, 1},  {3, 20000, 256, 1},
    {2, 30000, 1024, 1}, {2, 24000, 2048, 1}, {2, 40000, 5000, 1}, {3, 3000, ALL, 1},
    {2, 19, 3, 300},     {2, 150, 12, 33},    {2, 3000, 5, 3},     {1, 700, 300, 17},
    {33, 200, 13, 1},    {90, 100, 1, 1}};

static int64_t pick_k(int64_t columns, uint64_t *seed) {
  for (;;) {
    const int64_t k = PICK(seed, ks);
    if (k <= columns || (k >= HALF && columns <= 140000))
      return k == HALF ? columns / 2 : k;
  }
}

/* Picks from a few to thousands of rows, within a budget of work in which sorting counts most. */
static int64_t pick_rows(int64_t columns, int64_t k, uint64_t *seed) {
  static const int64_t rows[] = {1, 1, 2, 3, 5, 9, 33, 70, 150, 300, 700, 1501, 2600};
  const int64_t budget = suite.is_large ? 600000 : 60000;
  const int64_t wanted = PICK(seed, rows);
  const int64_t fitting = topk_max(budget / (columns + 10 * topk_min(k, columns)), 1);
  return wanted <= fitting ? wanted : 1 + random_below(seed, fitting);
}

static void try_width(topk_type type, int64_t columns, uint64_t *seed) {
  const int64_t k = pick_k(columns, seed);
  run_trial(random_trial(type, (shape){pick_rows(columns, k, seed), columns, k, 1}));
}

void test_widths(void) {
  static const int64_t centres[] = {64,   128,  256,   512,   1024,  2048,
                                    4096, 8192, 16384, 32000, 50257, 131072};
  static const int64_t steps[] = {-8, -1, 0, 0, 1, 8};
  uint64_t seed = 1;
  FOR_EACH_TYPE(type) {
    for (int64_t columns = 1; columns <= 40; columns++)
      for (int i = 0; i < 3; i++)
        try_width(type, columns, &seed);
    for (int i = 0; i < COUNT_OF(centres); i++) {
      for (int j = 0; j < COUNT_OF(steps); j++) {
        try_width(type, centres[i] + steps[j], &seed);
        try_width(type, centres[i] / 2 + random_below(&seed, centres[i] / 2), &seed);
      }
    }
  }
}

void test_ks(void) {
  static const int64_t widths[] = {0, 250, 1024, 5000, 50257};
  uint64_t seed = 2;
  FOR_EACH_TYPE(type) {
    for (int i = 0; i < COUNT_OF(ks); i++) {
      for (int j = 0; j < COUNT_OF(widths); j++) {
        const int64_t columns = widths[j] ? widths[j] : ks[i] % HALF + 1 + random_below(&seed, 40);
        const int64_t k = ks[i] == HALF ? columns / 2 : ks[i];
        if (k > columns && k != ALL)
          continue;
        trial call = random_trial(type, (shape){pick_rows(columns, k, &seed), columns, k, 1});
        call.wanted |= TOPK_WANT_INDICES;
        run_trial(call);
      }
    }
  }
}

void test_patterns(void) {
  for (int kind = 0; kind < PATTERN_COUNT; kind++) {
    for (int i = 0; i < COUNT_OF(typical); i++) {
      FOR_EACH_TYPE(type) {
        if (!suite.is_large && (kind + i + (int)type) % 4)
          continue;
        trial call = (kind + i / 2 + (int)type / 2) % 2 ? plain_trial(type, typical[i])
                                                        : random_trial(type, typical[i]);
        call.kind = (pattern)kind;
        run_trial(call);
      }
    }
  }
}

void test_outputs(void) {
  static const unsigned sets[] = {TOPK_WANT_ARGMAX | TOPK_WANT_ARGMAX_VALUE,
                                  TOPK_WANT_INDICES | TOPK_WANT_VALUES | TOPK_WANT_TARGET_RANK,
                                  TOPK_WANT_TARGETS, TOPK_WANT_ALL};
  uint64_t seed = 3;
  for (int set = 0; set < TOPK_OUTPUT_COUNT + COUNT_OF(sets); set++) {
    for (int i = 0; i < COUNT_OF(typical); i++) {
      trial call = random_trial((topk_type)(1 + random_below(&seed, 4)), typical[i]);
      call.wanted = set < TOPK_OUTPUT_COUNT ? 1U << set : sets[set - TOPK_OUTPUT_COUNT];
      run_trial(call);
    }
  }
  static const int64_t widths[] = {1, 2, 7, 19, 32, 100, 256, 1000, 4096, 9999, 50257, 131072};
  FOR_EACH_TYPE(type) {
    for (int i = 0; i < 4 * COUNT_OF(widths); i++) {
      const int64_t columns = widths[i / 4];
      trial call = random_trial(type, (shape){pick_rows(columns, 1, &seed), columns, 1, 1});
      call.wanted = sets[0];
      run_trial(call);
    }
  }
}

void test_inner(void) {
  static const int64_t inners[] = {2, 3, 17, 64, 1000};
  static const int64_t widths[] = {1, 2, 5, 19, 32, 33, 150, 1025, 5000, 40000};
  uint64_t seed = 4;
  FOR_EACH_TYPE(type) {
    for (int i = 0; i < COUNT_OF(inners); i++) {
      for (int j = 0; j < 2 * COUNT_OF(widths); j++) {
        const int64_t columns = widths[j / 2];
        const int64_t k = j % 2 ? pick_k(columns, &seed) : 1 + random_below(&seed, 8);
        const int64_t work = inners[i] * (columns + 10 * topk_min(k, columns));
        if (work > (suite.is_large ? 3000000 : 300000))
          continue;
        const int64_t rows = work < 100000 ? 1 + random_below(&seed, 4) : 1;
        run_trial(random_trial(type, (shape){rows, columns, k, inners[i]}));
      }
    }
  }
}

void test_partials(void) {
  uint64_t seed = 5;
  FOR_EACH_TYPE(type) {
    for (int i = 0; i < 3 * COUNT_OF(typical); i++) {
      trial call = random_trial(type, typical[i / 3]);
      call.pieces = 1 + (int)random_below(&seed, 7);
      run_trial(call);
    }
  }
}

/* The widths have many factors, so that blocks have lines of every length. */
void test_blocks(void) {
  static const shape shapes[] = {{2, 360, 5, 1},     {3, 5040, 40, 1},     {2, 36864, 1, 1},
                                 {1, 110880, 10, 1}, {1, 1 << 18, 300, 1}, {1, 4324320, 20, 1}};
  for (int i = 0; i < COUNT_OF(shapes) - !suite.is_large; i++) {
    for (int way = 0; way < (suite.is_reduced ? 2 : i < 4 ? 24 : 8); way++) {
      trial call = random_trial((topk_type)(1 + (i + way) % 4), shapes[i]);
      call.is_block = true;
      call.pieces = way % 3 == 2 ? 3 : 0;
      run_trial(call);
    }
  }
}

/* Tries ties within a list and at its end, in rows that take one GPU thread block and in rows that
 * take many. */
void test_tied_ids(void) {
  static const pattern kinds[] = {PATTERN_EQUAL, PATTERN_FEW_VALUES, PATTERN_ZEROS,
                                  PATTERN_NANS,  PATTERN_STAIRS,     PATTERN_NORMAL};
  static const shape shapes[] = {{50, 30, 4, 1},    {2, 200, 9, 7},      {3, 9000, 1, 1},
                                 {2, 9000, 700, 1}, {2, 100000, 20, 1},  {1, 140000, 3000, 1},
                                 {9000, 40, 3, 1},  {1, 3000000, 100, 1}};
  for (int i = 0; i < COUNT_OF(shapes) - (suite.is_large ? 0 : 2); i++) {
    for (int way = 0; way < (suite.is_reduced ? 2 : 2 * COUNT_OF(kinds)); way++) {
      trial call = random_trial((topk_type)(1 + (i + way) % 4), shapes[i]);
      call.kind = kinds[way % COUNT_OF(kinds)];
      call.wanted |= TOPK_WANT_INDICES | (way % 3 ? 0 : TOPK_WANT_TARGETS);
      call.ids = way % 2 ? FEW_GHOSTS : NO_GHOSTS;
      call.order = way % 5 ? SHUFFLED_IDS : FALLING_IDS;
      call.is_block = false;
      run_trial(call);
    }
  }
}

/* Tries short lists with no sum, from rows of many pieces, which the CPU selects without gathering
 * them. */
void test_skipped_ids(void) {
  for (int way = 0; way < (suite.is_reduced ? 2 : 2 * PATTERN_COUNT); way++) {
    trial call = random_trial((topk_type)(1 + way % 4), (shape){1, 150001, 1 + way % 7, 1});
    call.kind = (pattern)(way / 2);
    call.wanted = TOPK_WANT_INDICES | TOPK_WANT_VALUES;
    call.options.top_p = 0;
    call.ids = way % 2 ? MOST_GHOSTS : FEW_GHOSTS;
    call.is_block = false;
    run_trial(call);
  }
}

/* Runs each shape with `types` of the four types, and every fifth call for argmax alone. */
static void try_each(const shape *shapes, int count, int types) {
  for (int i = 0; i < count * types; i++) {
    trial call = random_trial((topk_type)(1 + (i + i / 4) % 4), shapes[i / types]);
    call.wanted = i % 5 == 4 ? TOPK_WANT_ARGMAX : call.wanted | TOPK_WANT_INDICES;
    run_trial(call);
  }
}

void test_many_rows(void) {
  static const shape small[] = {{70000, 3, 2, 1}, {1501, 300, 8, 1}, {66000, 2, 1, 2}};
  static const shape large[] = {{70000, 64, 6, 1},    {9000, 256, 8, 1},    {4000, 1024, 10, 1},
                                {1600, 2000, 17, 1},  {1537, 4099, 64, 1},  {1700, 2500, 256, 1},
                                {600, 8192, 1024, 1}, {300, 20001, 33, 1},  {140, 50257, 50, 1},
                                {64, 131072, 50, 1},  {200, 9000, 2049, 1}, {2, 19, 3, 70000}};
  static const shape largest[] = {
      {1510, 32000, 64, 1}, {1501, 16391, 10, 1}, {1520, 33001, 300, 1}, {280, 131072, 2048, 1}};
  try_each(small, COUNT_OF(small), suite.is_large ? 4 : 2);
  if (suite.is_large) {
    try_each(large, COUNT_OF(large), 3);
    try_each(largest, COUNT_OF(largest), 1);
  }
}

void test_long_rows(void) {
  static const shape small[] = {{1, 1 << 20, 100, 1}, {2, 600001, 3000, 1}};
  static const shape large[] = {{1, 1 << 20, 1, 1},          {3, (1 << 20) + 1, 10, 1},
                                {2, (1 << 20) - 1, 1024, 1}, {1, 1000003, 2048, 1},
                                {2, 1 << 20, 10000, 1},      {1, 600000, ALL, 1},
                                {1, 400000, 20, 3},          {1, 5000011, 100, 1}};
  static const shape largest[] = {{3, 5 << 20, 64, 1},
                                  {1, 40000001, 100, 1},
                                  {1, 17000000, 2048, 1},
                                  {2, 9000001, 30000, 1},
                                  {1, 1 << 25, 1, 1}};
  try_each(small, COUNT_OF(small), 4);
  if (suite.is_large) {
    try_each(large, COUNT_OF(large), 4);
    try_each(largest, COUNT_OF(largest), 1);
  }
}

/* Past this k the GPU collects winners with the whole device, from a sample's threshold where k is
 * a small part of the row. */
void test_long_lists(void) {
  static const shape shapes[] = {
      {2, 200000, 32769, 1}, {1, 70001, 40000, 1}, {1, 210000, 33000, 2}};
  for (int i = 0; i < (suite.is_large ? 3 * PATTERN_COUNT : 2); i++) {
    trial call = random_trial((topk_type)(1 + i % 4), shapes[i % 6 == 5 ? 2 : i % 3 / 2]);
    call.kind = (pattern)(i / 3);
    call.wanted = i % 2 ? call.wanted | TOPK_WANT_INDICES : TOPK_WANT_INDICES;
    call.options.unsorted |= i % 4 == 2 && call.options.top_p == 0;
    run_trial(call);
  }
  /* A large input is the exception. These cases have the longest lists that a thread block
   * sorts. */
  for (int i = 0; i < (suite.is_large ? 2 : 0); i++) {
    trial call = plain_trial(i ? TOPK_F64 : TOPK_BF16,
                             i ? (shape){140, 70000, 65536, 1} : (shape){264, 400000, 65536, 1});
    call.kind = PATTERN_MIXED;
    run_trial(call);
  }
}

/* Tries rows and inner axes that the whole GPU reads. With little memory, their candidates find no
 * room. */
void test_estimates(void) {
  static const shape shapes[] = {{1, 1400000, 200, 1}, {2, 1200001, 13000, 1}, {1, 9000000, 5, 1},
                                 {2, 9000, 100, 37},   {1, 300000, 3, 5},      {3, 700, 90, 20}};
  for (int i = 0; i < (suite.is_reduced ? 4 : 6 * PATTERN_COUNT); i++) {
    const shape size = shapes[i % 2 ? 3 + i / 2 % 3 : i % 14 == 6 ? 2 : i % 3 == 1];
    trial call = random_trial((topk_type)(1 + (i + i / 4) % 4), size);
    call.kind = (pattern)(i / 6);
    call.wanted |= TOPK_WANT_INDICES;
    call.memory = i % 5 == 2 ? 64 << 10 : call.memory;
    run_trial(call);
  }
  /* These rows are so long that their first parts raise the threshold for later ones. */
  static const pattern kinds[] = {PATTERN_NORMAL, PATTERN_FEW_VALUES, PATTERN_NANS};
  for (int i = 0; !suite.is_reduced && i < COUNT_OF(kinds); i++) {
    trial call = plain_trial((topk_type)(TOPK_F32 + i), (shape){1, 24000000, 20, 1});
    call.kind = kinds[i];
    call.ids = FEW_GHOSTS;
    call.order = SHUFFLED_IDS;
    run_trial(call);
  }
}

/* Tries lists with no order and no softmax, which a GPU's thread block selects in its registers. */
void test_unsorted(void) {
  static const shape shapes[] = {{150, 300, 40, 1},  {3, 4096, 4095, 1},  {140, 4099, 1000, 1},
                                 {2, 16385, 129, 1}, {5, 32768, 2048, 1}, {140, 32700, 5000, 1},
                                 {3, 512, 100, 1},   {1, 33000, 9000, 1}};
  const int ways = suite.is_reduced ? 1 : PATTERN_COUNT;
  for (int i = 0; i < ways * COUNT_OF(shapes); i++) {
    trial call = random_trial((topk_type)(1 + (i + i / 8) % 4), shapes[i % COUNT_OF(shapes)]);
    call.kind = call.input.rows > 2 ? PATTERN_MIXED : (pattern)(i / COUNT_OF(shapes));
    call.wanted = TOPK_WANT_INDICES | (call.wanted & (TOPK_WANT_VALUES | TOPK_WANT_COUNT));
    call.options.unsorted = true;
    call.options.top_p = 0;
    call.ids = NO_IDS;
    call.is_block = false;
    run_trial(call);
  }
}

/* Decoding asks for lists and their running sums alone, which a GPU's plain kernels take. */
void test_sampling(void) {
  static const shape shapes[] = {{70, 100, 7, 1},     {40, 3000, 33, 1},  {150, 9000, 64, 1},
                                 {3, 40000, 65, 1},   {1, 151936, 50, 1}, {2, 5000, 5000, 1},
                                 {1, 1400000, 300, 1}};
  const int ways = suite.is_large && !suite.is_reduced ? 12 : 1;
  for (int i = 0; i < ways * COUNT_OF(shapes); i++) {
    trial call = random_trial((topk_type)(1 + i % 4), shapes[i % COUNT_OF(shapes)]);
    call.wanted = (call.wanted & TOPK_WANT_WITH_K) | (i % 3 ? TOPK_WANT_SAMPLE : TOPK_WANT_COUNT) |
                  (i % 5 < 2 ? TOPK_WANT_TAIL_PROBABILITY : 0);
    call.options.top_p = i % 6 == 1 ? 0 : 0.9;
    call.options.renormalize = i / 4 % 2;
    call.options.unsorted = call.is_block = false;
    call.ids = NO_IDS;
    run_trial(call);
  }
}

/* Tries enough rows to fill a GPU, which then gives each of them some lanes or one warp. */
void test_short_rows(void) {
  uint64_t seed = 6;
  const int count = suite.is_reduced ? 6 : 96;
  for (int i = 0; i < count; i++) {
    const int64_t columns = 20 + random_below(&seed, i % 8 == 7 ? 1800 : i % 3 ? 150 : 500);
    const int64_t k = 5 + random_below(&seed, topk_min(i % 2 ? 380 : 32, columns - 4));
    const topk_type type = (topk_type)(1 + i / 2 % 4);
    /* Wide types get lanes only with more rows. */
    const shape size = {count > 6 && k <= 32 && i % 3 ? topk_max(6 * columns * k, 2200) : 2200,
                        columns, k, 1};
    trial call = i % 5 < 2 ? plain_trial(type, size) : random_trial(type, size);
    call.kind = PATTERN_MIXED;
    call.is_block = false;
    run_trial(call);
  }
}

void test_every_kernel(void) {
  static const shape wider[] = {{1, 600000, 100, 1},  {1510, 600, 10, 1},   {300, 2100, 40, 1},
                                {1, 70000, ALL, 1},   {20, 40001, 30, 1},   {10, 70001, 700, 1},
                                {9, 20000, 4000, 1},  {3, 300000, 1500, 1}, {2, 9000, 20, 40},
                                {1, 200000, 33000, 1}};
  for (int i = 0; i < COUNT_OF(typical) + COUNT_OF(wider); i++) {
    const shape size = i < COUNT_OF(typical) ? typical[i] : wider[i - COUNT_OF(typical)];
    for (int way = 0; way < 5; way++) {
      const topk_type type = (topk_type)(1 + (i + way) % 4);
      trial call = way == 0 ? plain_trial(type, size) : random_trial(type, size);
      const unsigned all = TOPK_WANT_ALL & ~(i % 4 ? (unsigned)TOPK_WANT_CUMULATIVE : 0);
      call.wanted = way == 1 ? all : way == 2 ? TOPK_WANT_ARGMAX : call.wanted;
      call.pieces = way == 4 && i % 4 == 0 ? 2 : 0;
      run_trial(call);
    }
  }
}
