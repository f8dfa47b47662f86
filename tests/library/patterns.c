#include <float.h>

#include "check.h"
#include "common/element.h"
#include "oracle.h"

/* What a pattern draws once for a selection. */
typedef struct recipe {
  topk_type type;
  int64_t count;
  int64_t spot; /* a position: often the first or the last */
  uint64_t choice;
  double level;
  double ulp; /* at 1 */
  double tiniest;
  double largest;
} recipe;

const char *pattern_name(pattern kind) {
  static const char *const names[PATTERN_COUNT] = {
      "normal",        "rising",       "falling",    "equal",         "few-values", "one-ulp",
      "mostly-masked", "masked-start", "all-masked", "lowest-finite", "extremes",   "infinities",
      "nans",          "zeros",        "subnormals", "huge-offset",   "long-tail",  "stairs",
      "comb",          "cluster",      "random-bits"};
  return names[kind];
}

/* Draws a smoothed binomial, which is much quicker than an exact normal and as good here. */
static double normal(uint64_t bits) {
  return (__builtin_popcountll(bits >> 24) - 20.5 + (double)(bits & 0xffffff) * 0x1p-24) * 0.94475;
}

static recipe draw_recipe(topk_type type, int64_t count, uint64_t *seed) {
  static const double limits[][3] = {[TOPK_F32] = {FLT_EPSILON, FLT_TRUE_MIN, FLT_MAX},
                                     [TOPK_F64] = {DBL_EPSILON, DBL_TRUE_MIN, DBL_MAX},
                                     [TOPK_F16] = {0x1p-10, 0x1p-24, 65504},
                                     [TOPK_BF16] = {0x1p-7, 0x1p-133, 0x1.fep127}};
  recipe r = {type, count, .ulp = limits[type][0], limits[type][1], limits[type][2]};
  const int64_t end = random_below(seed, 6);
  r.spot = end == 0 ? 0 : end == 1 ? count - 1 : random_below(seed, count);
  r.choice = random_bits(seed) >> 8;
  r.level = normal(random_bits(seed));
  return r;
}

static double special_value(const recipe *r, pattern kind, int64_t at, uint64_t bits) {
  const double sign = bits >> 20 & 1 ? -1 : 1;
  const bool is_rare = at == r->spot || (r->choice % 2 && bits % (r->choice & 2 ? 97 : 2) == 0);
  switch (kind) {
  case PATTERN_MOSTLY_MASKED:
    return at == r->spot || bits % 1000 == 0 ? normal(bits) : -INFINITY;
  case PATTERN_MASKED_START:
    return at < r->spot ? -INFINITY : normal(bits) - (r->choice % 2 ? 300 : 0);
  case PATTERN_ALL_MASKED:
    return -INFINITY;
  case PATTERN_LOWEST_FINITE:
    return r->choice % 3 && is_rare ? normal(bits) : -r->largest;
  case PATTERN_EXTREMES:
    return sign * r->largest * (1 - (double)(bits % 8) / 8);
  case PATTERN_INFINITIES:
    return is_rare ? INFINITY : bits % 11 == 0 ? -INFINITY : normal(bits);
  case PATTERN_NANS:
    if (is_rare)
      return copysign(NAN, sign);
    return r->choice % 5 == 0   ? -INFINITY
           : r->choice % 5 == 1 ? (bits % 7 ? normal(bits) : sign * INFINITY)
                                : normal(bits);
  case PATTERN_ZEROS:
    return bits % 4 == 0 ? -1 : sign * 0.0;
  default:
    return sign * r->tiniest * (double)(bits % (r->choice % 2 ? 3 : 100));
  }
}

static double pattern_value(const recipe *r, pattern kind, int64_t at, uint64_t bits) {
  const double progress = (double)at / (double)r->count;
  switch (kind) {
  case PATTERN_NORMAL:
    return normal(bits);
  case PATTERN_RISING:
    return 24 * progress - 12;
  case PATTERN_FALLING:
    return 12 - 24 * progress;
  case PATTERN_EQUAL:
    return r->level;
  case PATTERN_FEW_VALUES:
    return r->level + (double)(bits % (2 + r->choice % 4));
  case PATTERN_ONE_ULP:
    return (r->choice % 2 ? 4 : -4) * (1 + r->ulp * (double)(bits % (r->choice & 2 ? 3 : 120)));
  case PATTERN_HUGE_OFFSET:
    return normal(bits) + (r->choice % 2 ? 1 : -1) * (r->choice & 2 ? 1000 : 0.5 / r->ulp);
  case PATTERN_LONG_TAIL:
    return at == r->spot ? 0 : -17;
  case PATTERN_STAIRS: /* each step dwarfs the sum so far, or nearly */
    return floor(progress * 40) * (r->choice % 2 ? 95 : 7) + normal(bits) / 4;
  case PATTERN_COMB: /* the best all fall to one lane or thread, and mislead a sample */
    return normal(bits) + (((at ^ r->spot) & ((4 << r->choice % 10) - 1)) == 0 ? 30 : 0);
  case PATTERN_CLUSTER:
    return normal(bits) + (llabs(at - r->spot) < 2 << r->choice % 11 ? 30 : 0);
  default:
    return special_value(r, kind, at, bits);
  }
}

void fill_pattern(void *data, topk_type type, int64_t count, int64_t stride, pattern kind,
                  bool negated, uint64_t seed) {
  if (count == 0)
    return;
  const recipe r = draw_recipe(type, count, &seed);
  const int64_t size = topk_type_size(type);
  for (int64_t at = 0; at < count; at++) {
    const uint64_t bits = random_bits(&seed);
    if (kind == PATTERN_RANDOM_BITS) {
      memcpy((char *)data + at * stride * size, &bits, (size_t)size);
      if (r.choice % 2 && !isfinite(element_value(data, type, at * stride)))
        topk_store(data, type, at * stride, 1);
      continue;
    }
    const double value = pattern_value(&r, kind, at, bits);
    topk_store(data, type, at * stride, negated ? -value : value);
    if (size == 2 && isnan(value) && signbit(value))
      ((uint16_t *)data)[at * stride] |= 0x8000;
  }
}
