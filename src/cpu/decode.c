#include "encoding.h"
#include "operations.h"

topk_status topk_cpu_decode(topk_context *context, const topk_encoding *encoding, int64_t count,
                            const void *stored, void *decoded) {
  (void)context;
  for (int64_t at = 0; at < count; at++)
    topk_decode_element(encoding, stored, decoded, at);
  return TOPK_OK;
}
