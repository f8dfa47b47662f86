#include "gather.h"

enum { COLUMNS_AHEAD = 8 };

INLINE int64_t gather_sized(int64_t size, const topk_task *task, const char *const *origins,
                            int64_t count, int64_t begin, int64_t end, uint64_t bound,
                            topk_workspace workspace) {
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
    const int64_t id = ids ? ids[column] : 0;
    if (ids)
      workspace.ids[kept] = id;
    kept += !ids || (uint64_t)id < bound;
  }
  return kept;
}

INLINE int64_t gather_counted(const topk_task *task, const char *const *origins, int64_t count,
                              int64_t begin, int64_t end, uint64_t bound,
                              topk_workspace workspace) {
  const int64_t size = topk_type_size(task->query.type);
  return size == 2   ? gather_sized(2, task, origins, count, begin, end, bound, workspace)
         : size == 4 ? gather_sized(4, task, origins, count, begin, end, bound, workspace)
                     : gather_sized(8, task, origins, count, begin, end, bound, workspace);
}

int64_t topk_gather(const topk_task *task, int64_t first, int64_t count, int64_t begin, int64_t end,
                    const topk_workspace *workspace) {
  const char *origins[TOPK_MAX_BATCH] = {0};
  for (int64_t i = 0; i < count; i++)
    origins[i] = (const char *)task->data +
                 topk_origin_of(task, first + i) * topk_type_size(task->query.type);
  const uint64_t bound = topk_id_bound(task, first);
  return count == 1 ? gather_counted(task, origins, 1, begin, end, bound, *workspace)
                    : gather_counted(task, origins, count, begin, end, bound, *workspace);
}

bool topk_lies_side_by_side(const topk_task *task, int64_t begin, int64_t end) {
  enum { LINE_IDS = TOPK_CACHE_LINE / 8, STEP = 8 * LINE_IDS, IDS_AHEAD = 512 };
  const int64_t *ids = task->column_ids;
  if (task->column_stride != 1 || (ids && task->lengths))
    return false;
  int64_t signs = 0;
  for (; ids && signs >= 0 && begin + STEP <= end; begin += STEP) {
#pragma GCC unroll 64
    for (int i = 0; i < STEP; i++) {
      if (i % LINE_IDS == 0)
        __builtin_prefetch(ids + begin + i + IDS_AHEAD, 0, 2);
      signs |= ids[begin + i];
    }
  }
  for (; ids && signs >= 0 && begin < end; begin++)
    signs |= ids[begin];
  return signs >= 0;
}
