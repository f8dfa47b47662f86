/* These functions check one argument each. Their messages call it by its name. */
#ifndef TOPK_CHECKS_H
#define TOPK_CHECKS_H

#include "context.h"

/* No size, stride or index may pass this, so that byte counts made from them cannot overflow. */
#define TOPK_MAX_ELEMENTS ((int64_t)1 << 56)

topk_status topk_check_type(topk_context *context, const char *name, topk_type type);
topk_status topk_check_size(topk_context *context, const char *name, int64_t size);
topk_status topk_check_product(topk_context *context, const char *name, int64_t a, int64_t b);
topk_status topk_check_pointer(topk_context *context, const char *name, const void *pointer,
                               int64_t alignment);

/* Both allow 0, which stands for the default. */
topk_status topk_check_temperature(topk_context *context, double temperature);
topk_status topk_check_top_p(topk_context *context, double top_p);

#endif
