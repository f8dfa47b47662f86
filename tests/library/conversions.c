/* This file tests rounding to 16 bits. */
#include "array.h"
#include "common/element.h"

static void check_rounding(topk_type type, double value, int wanted) {
  const int got = topk_narrow(value, type);
  if (got != wanted || topk_narrow(-value, type) != (wanted | 0x8000))
    fail_case("%a and its negative: got %#x and %#x, wanted %#x", value, got,
              topk_narrow(-value, type), wanted);
}

static void check_boundaries(topk_type type) {
  const uint16_t infinity = type == TOPK_F16 ? 0x7c00 : 0x7f80;
  for (uint16_t bits = 0; bits < infinity; bits++) {
    const uint16_t pair[] = {bits, (uint16_t)(bits + 1)};
    const double low = element_value(pair, type, 0);
    const double high = pair[1] == infinity ? exp2(ceil(log2(low))) : element_value(pair, type, 1);
    const double middle = (low + high) / 2;
    check_rounding(type, low, bits);
    check_rounding(type, nextafter(middle, 0), bits);
    check_rounding(type, middle, bits + bits % 2);
    check_rounding(type, nextafter(middle, INFINITY), bits + 1);
    if (topk_load(pair, type, 0) != low)
      fail_case("%#x widens to %a, not %a", bits, topk_load(pair, type, 0), low);
  }
  check_rounding(type, 5e-324, 0);
  check_rounding(type, 1e-300, 0);
  check_rounding(type, 1e300, infinity);
  check_rounding(type, INFINITY, infinity);
  if (topk_narrow(NAN, type) != 0x7fff || topk_narrow(-NAN, type) != 0x7fff)
    fail_case("NaN does not become 0x7fff");
}

void test_narrow(void) {
  for (topk_type type = TOPK_F16; type <= TOPK_BF16; type++) {
    uint64_t seed;
    if (!next_case(&seed))
      continue;
    begin_case(&suite.rigs[0], "seed %" PRIu64 ": %s", seed, topk_type_name(type));
    check_boundaries(type);
    end_case("narrow");
  }
}
