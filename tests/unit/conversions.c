/* Rounding to 16 bits, and decoding stored elements. */
#include "array.h"
#include "encoding.h"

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

static topk_encoding draw_encoding(topk_encoding encoding, const void *stored, uint64_t *seed) {
  encoding.swaps_bytes = one_in(seed, 2);
  encoding.is_scaled = one_in(seed, 3);
  encoding.scale = 0.013;
  encoding.offset = -7.7;
  if (encoding.is_scaled)
    encoding.decoded_type = TOPK_F64;
  encoding.is_masked = one_in(seed, 2);
  encoding.missing_count = 1 + one_in(seed, 2);
  encoding.missing[0] = topk_stored_value(&encoding, topk_stored_bits(&encoding, stored, 0));
  encoding.missing[1] = one_in(seed, 2) ? NAN : 1;
  encoding.valid_min = one_in(seed, 2) ? -INFINITY : -100;
  encoding.valid_max = one_in(seed, 2) ? INFINITY : 200;
  encoding.masked_value = one_in(seed, 2) ? INFINITY : -INFINITY;
  return encoding;
}

static void decode_on(const rig *on, const topk_encoding *encoding, const void *stored,
                      int64_t count) {
  topk_context *context = on->context;
  const topk_type type = encoding->decoded_type;
  array from = input_array(context, true, stored, count * encoding->size, 0);
  array to = output_array(context, true, NULL, count * topk_type_size(type), 0);
  void *plain = must_allocate(to.bytes);
  succeeded(context, context->backend->decode(context, encoding, count, from.pointer, to.pointer));
  fetch_array(&to, "decoded");
  for (int64_t at = 0; at < count; at++) {
    topk_decode_element(encoding, stored, plain, at);
    const double got = element_value(to.host, type, at);
    const double wanted = element_value(plain, type, at);
    if (isnan(wanted) ? !isnan(got) : got != wanted || !signbit(got) != !signbit(wanted))
      fail_case("element %" PRId64 ": got %a, wanted %a", at, got, wanted);
  }
  free(plain);
  free_array(&from);
  free_array(&to);
}

/* Floats with one fill value have a path of their own. Some of these fills are no float. */
static void decode_fill_values(void) {
  static const double fills[] = {-999, NAN, 0, INFINITY, 0.1, 1e300};
  static const float stored[] = {-999, NAN, -0.0F, INFINITY, 0.1F, 1e-40F, 7, -INFINITY, -999, NAN};
  for (int i = 0; i < 2 * COUNT_OF(fills); i++) {
    uint64_t number;
    if (!next_case(&number))
      continue;
    const topk_encoding encoding = {.kind = TOPK_KIND_IEEE,
                                    .size = 4,
                                    .decoded_type = TOPK_F32,
                                    .is_masked = true,
                                    .missing_count = 1,
                                    .missing = {fills[i / 2]},
                                    .valid_min = -INFINITY,
                                    .valid_max = i % 2 ? 5 : INFINITY,
                                    .masked_value = -INFINITY};
    begin_case(&suite.rigs[0], "seed %" PRIu64 ": the fill value %g", number, fills[i / 2]);
    decode_on(&suite.rigs[0], &encoding, stored, COUNT_OF(stored));
    end_case("decode");
  }
}

void test_decode(void) {
  decode_fill_values();
  static const struct {
    topk_kind kind;
    int size;
    topk_type type;
  } formats[] = {{TOPK_KIND_IEEE, 2, TOPK_F16},     {TOPK_KIND_IEEE, 4, TOPK_F32},
                 {TOPK_KIND_IEEE, 8, TOPK_F64},     {TOPK_KIND_BF16, 2, TOPK_BF16},
                 {TOPK_KIND_E4M3, 1, TOPK_F16},     {TOPK_KIND_E5M2, 1, TOPK_F16},
                 {TOPK_KIND_SIGNED, 1, TOPK_F64},   {TOPK_KIND_SIGNED, 2, TOPK_F64},
                 {TOPK_KIND_SIGNED, 4, TOPK_F64},   {TOPK_KIND_SIGNED, 8, TOPK_F64},
                 {TOPK_KIND_UNSIGNED, 1, TOPK_F64}, {TOPK_KIND_UNSIGNED, 2, TOPK_F64},
                 {TOPK_KIND_UNSIGNED, 4, TOPK_F64}, {TOPK_KIND_UNSIGNED, 8, TOPK_F64}};
  for (int i = 0; i < (suite.is_reduced ? 1 : 8) * COUNT_OF(formats); i++) {
    uint64_t number;
    if (!next_case(&number))
      continue;
    uint64_t seed = number;
    const int64_t count = 1 + random_below(&seed, one_in(&seed, 3) ? 40 : 30000);
    void *stored = must_allocate(count * 8);
    fill_pattern(stored, TOPK_F64, count, 1, PATTERN_RANDOM_BITS, false, seed);
    const int format = i % COUNT_OF(formats);
    const topk_encoding encoding =
        draw_encoding((topk_encoding){.kind = formats[format].kind,
                                      .size = formats[format].size,
                                      .decoded_type = formats[format].type},
                      stored, &seed);
    begin_case(&suite.rigs[0],
               "seed %" PRIu64 ": %" PRId64
               " of kind %d, size %d, swapped %d, scaled %d, masked %d",
               number, count, encoding.kind, encoding.size, encoding.swaps_bytes,
               encoding.is_scaled, encoding.is_masked);
    decode_on(&suite.rigs[0], &encoding, stored, count);
    end_case("decode");
    free(stored);
  }
}
