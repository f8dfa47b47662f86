#include "gather.h"

enum { COLUMNS_AHEAD = 8 };

#define INLINE static inline __attribute__((always_inline))

INLINE int64_t gather_sized(int64_t size, const topk_task *task, const char *const *origins,
                            int64_t count, int64_t begin, int64_t end, topk_workspace workspace) {
  const int64_t stride = task->column_stride * size;
  const int64_t *ids = task->column_ids;
  int64_t kept = 0;
  for (int64_t column = begin; column < end; column++) {
    for (int64_t i = 0; count > 1 && i < count; i += TOPK_CACHE_LINE / size)
      __builtin_prefetch(origins[i] + (column + COLUMNS_AHEAD) * stride);
    char *to = workspace.gathered + kept * size;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
      memcpy(to + i * workspace.gathered_pitch, origins[i] + column * stride, (size_t)size);
    /* A skipped column is copied too, and then overwritten. */
    const int64_t index = ids ? ids[column] : 0;
    if (ids)
      workspace.indices[kept] = index;
    kept += index >= 0;
  }
  return kept;
}

INLINE int64_t gather_counted(const topk_task *task, const char *const *origins, int64_t count,
                              int64_t begin, int64_t end, topk_workspace workspace) {
  const int64_t size = topk_type_size(task->query.type);
  return size == 2   ? gather_sized(2, task, origins, count, begin, end, workspace)
         : size == 4 ? gather_sized(4, task, origins, count, begin, end, workspace)
                     : gather_sized(8, task, origins, count, begin, end, workspace);
}

int64_t topk_gather(const topk_task *task, int64_t first, int64_t count, int64_t begin, int64_t end,
                    const topk_workspace *workspace) {
  const char *origins[TOPK_MAX_GROUP] = {0};
  for (int64_t i = 0; i < count; i++)
    origins[i] = (const char *)task->data +
                 topk_origin(task, (first + i) / task->inner, (first + i) % task->inner) *
                     topk_type_size(task->query.type);
  return count == 1 ? gather_counted(task, origins, 1, begin, end, *workspace)
                    : gather_counted(task, origins, count, begin, end, *workspace);
}
