#include "region.h"

static bool is_empty(const topk_region *region) {
  return !region->start || region->width == 0 || region->height == 0;
}

static int64_t extent_of(const topk_region *region) {
  return (region->height - 1) * region->pitch + region->width;
}

/* Whether any line has one of so many bytes, from this offset from the region's start on. */
static bool covers(const topk_region *region, int64_t offset, int64_t bytes) {
  if (offset >= extent_of(region) || offset <= -bytes)
    return false;
  const int64_t line = offset < region->width ? 0 : (offset - region->width) / region->pitch + 1;
  return line * region->pitch < offset + bytes;
}

topk_status topk_check_apart(topk_context *context, const topk_region *output,
                             const topk_region *other) {
  const int64_t offset = (int64_t)((uintptr_t)output->start - (uintptr_t)other->start);
  if (is_empty(output) || is_empty(other) || !covers(other, offset, extent_of(output)))
    return TOPK_OK;
  for (int64_t line = 0; line < output->height; line++)
    if (covers(other, offset + line * output->pitch, output->width))
      return TOPK_REFUSE(context, "%s at %p overlaps %s at %p: give each memory of its own",
                         output->name, output->start, other->name, other->start);
  return TOPK_OK;
}
