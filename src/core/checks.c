#include "checks.h"

#include <inttypes.h>
#include <math.h>

topk_status topk_check_type(topk_context *context, const char *name, topk_type type) {
  if (type < TOPK_F32 || type > TOPK_BF16)
    return TOPK_REFUSE(context, "%s is %d, not TOPK_F32, TOPK_F64, TOPK_F16 or TOPK_BF16", name,
                       (int)type);
  return TOPK_OK;
}

topk_status topk_check_size(topk_context *context, const char *name, int64_t size) {
  if (size < 0 || size > TOPK_MAX_ELEMENTS)
    return TOPK_REFUSE(context, "%s is %" PRId64 ", but must be from 0 to 2^56", name, size);
  return TOPK_OK;
}

topk_status topk_check_product(topk_context *context, const char *name, int64_t a, int64_t b) {
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product) || product > TOPK_MAX_ELEMENTS)
    return TOPK_REFUSE(context, "%s is %" PRId64 " * %" PRId64 ", which overflows 2^56", name, a,
                       b);
  return TOPK_OK;
}

topk_status topk_check_pointer(topk_context *context, const char *name, const void *pointer,
                               int64_t alignment) {
  if (!pointer)
    return TOPK_REFUSE(context, "%s is NULL", name);
  if ((uintptr_t)pointer % (uintptr_t)alignment != 0)
    return TOPK_REFUSE(context, "%s is at %p, not aligned to its %" PRId64 "-byte elements", name,
                       pointer, alignment);
  return TOPK_OK;
}

topk_status topk_check_temperature(topk_context *context, double temperature) {
  if (!isfinite(temperature) || temperature < 0)
    return TOPK_REFUSE(context, "temperature is %g, but must be positive and finite", temperature);
  return TOPK_OK;
}

topk_status topk_check_top_p(topk_context *context, double top_p) {
  if (!(top_p >= 0 && top_p <= 1))
    return TOPK_REFUSE(context, "top_p is %g, but must be above 0 and at most 1", top_p);
  return TOPK_OK;
}
