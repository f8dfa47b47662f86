/* A partial notices a column that comes twice, among any number of pieces in any order. */
#include "core/ranges.h"
#include "array.h"

enum { COLUMNS = 3000, MANY = 200000 };

static bool try_adding(topk_ranges *set, topk_range range) {
  const bool admitted = topk_ranges_admit(NULL, set, &range, 1) == TOPK_OK;
  if (admitted)
    topk_ranges_add(set, &range, 1);
  return admitted;
}

static void check_against_flags(uint64_t seed) {
  bool taken[COLUMNS + 8] = {0};
  topk_ranges set = {0};
  topk_range range = {0, 0};
  for (int i = 0; i < COLUMNS; i++) {
    range.begin = one_in(&seed, 3) ? range.end % COLUMNS : random_below(&seed, COLUMNS);
    range.end = range.begin + 1 + random_below(&seed, 5);
    const size_t length = (size_t)(range.end - range.begin);
    const bool is_free = !memchr(taken + range.begin, true, length);
    if (try_adding(&set, range) != is_free)
      fail_case("columns %" PRId64 " to %" PRId64, range.begin, range.end);
    if (is_free)
      memset(taken + range.begin, true, length);
  }
  free(set.items);
}

static void check_many(int64_t step) {
  topk_ranges set = {0};
  for (int64_t i = MANY; i-- > 0;)
    if (!try_adding(&set, (topk_range){i * step, i * step + 1}))
      fail_case("piece %" PRId64 " was refused", i);
  if (try_adding(&set, (topk_range){777 * step, 777 * step + 1}))
    fail_case("a piece was taken twice");
  if (set.count != (step == 1 ? 1 : MANY))
    fail_case("%" PRId64 " ranges are kept", set.count);
  free(set.items);
}

void test_ranges(void) {
  for (int i = 0; i < 12; i++) {
    uint64_t seed;
    if (!next_case(&seed))
      continue;
    begin_case(&suite.rigs[0], "seed %" PRIu64, seed);
    if (i < 2)
      check_many(1 + i);
    else
      check_against_flags(seed);
    end_case("ranges");
  }
}
